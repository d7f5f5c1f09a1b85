"""A logged episode of Earthworks, simulated or real, as columns and as the machine's maps."""

from collections.abc import Iterator

from earthdog.earthworks.planning.surroundings import look_around
from earthdog.earthworks.site_map import Seen, SiteMap
from earthdog.policy import ONLY_SLOT
from earthdog_api import fields, tables
from earthdog_api.arrays import decode_arrays
from earthdog_api.earthworks.actions import dig_of
from earthdog_api.observations import Observer, select
from earthdog_api.v1.earthworks_pb2 import EarthworksSettings
from earthdog_storage.episodes import Episode


def columns_of(episode: Episode) -> tables.Table:
    """All of an episode's states but its images, with their arrays decoded."""
    return {
        field.name: decode_arrays(field, column) if fields.is_array(field) else column
        for field in fields.of(episode.task.states_type)
        if not fields.is_image(field)
        for column in [episode.states[field.name]]
    }


def observations_of(episode: Episode) -> Iterator[Seen]:
    """One at a time, since a whole job's images may not fit in memory."""
    observer = Observer(episode.task, 1)
    observed = {field.name: episode.states[field.name] for field in episode.task.observed}
    for step in range(episode.steps + 1):
        observer.see(ONLY_SLOT, tables.take(observed, slice(step, step + 1)))
        yield select(observer.observations(ONLY_SLOT), 0)


def maps_of(episode: Episode) -> Iterator[SiteMap]:
    """The machine's map at each state. It is one object, updated."""
    site = None
    for step, seen in enumerate(observations_of(episode)):
        site = site or SiteMap(EarthworksSettings.FromString(episode.settings), seen)
        has_dug = episode.states["stations"][step] > 0
        site.see(seen, dig_of(episode.actions[step - 1], site.rig.scale) if has_dug else None)
        look_around(site, seen)
        yield site
