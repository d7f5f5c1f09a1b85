"""The settings in which zero means what is usual, and the least that each may otherwise be."""

from earthdog_api import fields
from earthdog_api.errors import UserError
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings

USUAL_TRUCK_M3 = 10
LEAST = {"batter_deg": 20, "truck_m3": 0.1, "swing_rpm": 1, "travel_km_h": 0.1, "engine_kw": 1}
"""Towards zero, a drawn site, a count of trucks or a step's time would grow without bound."""


def check_least(settings: EarthworksSettings) -> None:
    for field, value in (*settings.ListFields(), *settings.machine.ListFields()):
        if field.name in LEAST and 0 < value < LEAST[field.name]:
            about = fields.options(field)
            allowed = f"from {LEAST[field.name]:g} to {about.high:g} {about.unit}"
            raise UserError(f"{field.name} is {value}: it must be {allowed}")
