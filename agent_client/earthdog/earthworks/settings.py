"""The job, its spoil, the machine and the sensor, as users set them."""

from typing import Literal

import pydantic

from earthdog.digging.settings import Equipment
from earthdog_api import fields
from earthdog_api.earthworks.settings import LEAST, USUAL_TRUCK_M3, check_least
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings, Job, Spoil


class Settings(Equipment):
    job: Literal["stand", "trench", "pit", "stockpile", "platform", "mixed"] = "stand"
    """The kind of job to draw. A stand job needs no moves."""
    batter_deg: float = pydantic.Field(90, ge=LEAST["batter_deg"], le=90)
    """The slope of a trench's, a pit's or a platform's sides."""
    spoil: Literal["trucks", "heap"] = "trucks"
    """Where the soil goes."""
    truck_m3: float = pydantic.Field(USUAL_TRUCK_M3, ge=LEAST["truck_m3"])
    """What a truck holds, in loose m3."""
    until_parked: bool = False
    """Whether an episode goes on once the job is finished, until the machine parks."""

    def message(self) -> EarthworksSettings:
        """Defaults are left out, so that equal settings are equal bytes."""
        own = self.model_dump(
            include={"batter_deg", "truck_m3", "until_parked"}, exclude_defaults=True
        )
        job, spoil = (
            Job.Value(f"JOB_{self.job.upper()}"),
            Spoil.Value(f"SPOIL_{self.spoil.upper()}"),
        )
        message = EarthworksSettings(job=job, spoil=spoil, **own, **self.equipment())
        fields.check_message(message)
        check_least(message)
        return message

    def encode(self) -> bytes:
        return self.message().SerializeToString()
