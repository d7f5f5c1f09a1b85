"""What the kernels know of an episode, and what they report of it."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.typed import List
from numpy.typing import NDArray

from earthdog_api import fields, tables
from earthdog_api.compiled import kernel, subkernel
from earthdog_api.earthworks.frame import Pose
from earthdog_api.earthworks.rig import Rig
from earthdog_api.earthworks.safety import Plane
from earthdog_api.earthworks.swath import Swath
from earthdog_api.earthworks.views import Views
from earthdog_api.v1.earthworks_pb2 import EarthworksStates
from earthdog_server.earthworks.excavator import Excavator
from earthdog_server.earthworks.ground import Ground
from earthdog_server.earthworks.strata import Soil

STATE = np.dtype(
    [
        # Fixed for the episode.
        ("truck_m3", "f8"),  # zero where spoil is heaped
        ("held", "?"),
        ("until_parked", "?"),
        ("step_limit", "i8"),
        ("job_seed", "f8"),
        ("cut_cells", "i8"),
        ("map_corner", "i8", 2),  # the first row and column of the job's map
        ("map_block", "i8"),  # the side of one of its pixels, in cells
        # The machine.
        ("pose", "f8", 4),
        ("stand", "f8", 5),  # a Plane
        ("teeth", "f8", 3),
        ("load_mm", "i8"),
        ("bucket", "f8"),
        # The trucks.
        ("truck_at_m", "f8", 2),  # NaN before the first
        ("truck_is_placed", "?"),  # whether its place has been found safe since it was called
        ("truck_ready_s", "f8"),
        ("trucked_mm", "i8"),
        # The job.
        ("clock_s", "f8"),
        ("steps", "i8"),
        ("idle_steps", "i8"),
        ("remaining_mm", "i8"),
        ("graded_cells", "i8"),
        ("spikes", "i8"),
    ],
    align=True,
)
State: TypeAlias = Any
"""One record of STATE."""

COLUMNS = [field for field in fields.of(EarthworksStates) if not fields.is_image(field)]
REPORT = np.dtype(
    [
        *(
            (f.name, "<f4", tuple(fields.options(f).array.shape))
            if fields.is_array(f)
            else (f.name, tables.dtypes(EarthworksStates)[f.name])
            for f in COLUMNS
        ),
        ("reward", "f8"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)
Report: TypeAlias = Any
"""One record of REPORT: a row of the states without its images, and the step's outcome."""


class Job(NamedTuple):
    """One episode."""

    ground: Ground
    rig: Rig
    excavator: Excavator
    soil: Soil
    state: State
    swath: Swath
    views: Views
    map_sums_mm: NDArray[np.int64]
    """The soil that is left in each pixel of the job's map."""


def packed(job: Job) -> Job:
    """With each record as the array of one that holds it, since a compiled list would copy it."""
    return job._replace(excavator=job.excavator.base, soil=job.soil.base, state=job.state.base)


@kernel
def new_jobs(slots: int, job: Job) -> list[Job]:
    """A list with a packed job in every slot. A kernel takes it far faster than each job."""
    jobs: list[Job] = List()
    for _ in range(slots):
        jobs.append(job)
    return jobs


@kernel
def put_job(jobs: list[Job], slot: int, job: Job) -> None:
    jobs[slot] = job


@subkernel
def pose_of(state: State) -> Pose:
    return Pose(state.pose[0], state.pose[1], state.pose[2], state.pose[3])


@subkernel
def stand_of(state: State) -> Plane:
    return Plane(state.stand[0], state.stand[1], state.stand[2], state.stand[3], state.stand[4])


@subkernel
def m3_per_mm(rig: Rig) -> float:
    """The volume of a millimetre of one cell."""
    return rig.cell_m**2 / 1000
