"""The three fields, and the layout of an observation's arrays."""

from typing import NamedTuple

from earthdog_api.fields import word
from earthdog_api.v1.flock_pb2 import FlockField, FlockSettings

MOST_SHEEP, MOST_DOGS = 300, 5
GATE_M = 3.0
CLEARANCE_M = 0.2
"""No animal's centre comes nearer than this to a fence."""
CONTACT_M = 0.6
"""No animal's centre comes nearer than this to a dog's."""
ARRIVAL_M = 10.0
"""In the open field, how near the flock's centre must come to the goal."""
COST_PER_S = 0.01
"""What a second takes from the reward."""

X, Y, VX, VY, PENNED = range(5)
"""The columns of `sheep`. The first four are also those of `dogs`."""
WEST, EAST, NORTH, GATE, PEN = range(5)
"""The entries of `field`."""


class Field(NamedTuple):
    side_m: float
    fenced: bool
    usual_sheep: int
    scatter_m: tuple[float, float]
    """The least and greatest side of the square in which the sheep start."""
    tick_s: float
    ticks_per_step: int
    dog_speed_m_s: float
    limit_s: float

    @property
    def stride_m(self) -> float:
        """How far a dog can run in one step."""
        return self.dog_speed_m_s * self.tick_s * self.ticks_per_step


PADDOCK = Field(
    side_m=50,
    fenced=True,
    usual_sheep=30,
    scatter_m=(5, 30),
    tick_s=0.5,
    ticks_per_step=4,
    dog_speed_m_s=3,
    limit_s=300,
)
HILL = PADDOCK._replace(side_m=80, usual_sheep=100, scatter_m=(10, 60))
OPEN = Field(
    side_m=150,
    fenced=False,
    usual_sheep=50,
    scatter_m=(75, 75),
    tick_s=1.0,
    ticks_per_step=1,
    dog_speed_m_s=1.5,
    limit_s=8000,
)
FIELDS = {"paddock": PADDOCK, "hill": HILL, "open": OPEN}


def field_of(settings: bytes) -> Field:
    return FIELDS[word(FlockField.DESCRIPTOR, FlockSettings.FromString(settings).field)]


def pen_side_m(sheep: int) -> float:
    """Two square metres a sheep."""
    return max(5.0, float((2 * sheep) ** 0.5))


def whole_flock_m(sheep: int) -> float:
    """Strombom's f(N): a flock is whole when no sheep is further than this from its centre."""
    return float(2 * sheep ** (2 / 3))
