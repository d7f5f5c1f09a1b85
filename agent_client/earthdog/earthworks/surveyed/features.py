"""A job's stands, routes, trucks and heaps, in the survey's coordinates."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import rasterio.features
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from earthdog.earthworks.surveyed.design_checks import Wall
from earthdog.earthworks.surveyed.jobs import Job
from earthdog.earthworks.surveyed.plot import Plot
from earthdog.earthworks.surveyed.setting_out import Layout
from earthdog.survey.features import Feature
from earthdog_api.earthworks.grade import TOLERANCE_MM
from earthdog_api.v1.earthworks_pb2 import SPOIL_TRUCKS

STAND_COLUMNS = (
    *("stand", "easting", "northing", "height", "heading_deg", "digs", "volume_m3", "seconds"),
    *("spoil_easting", "spoil_northing"),
)


def stand_rows(plot: Plot, job: Job) -> Iterator[dict[str, float]]:
    """With the place to which most of the spoil goes."""
    for number, stand in enumerate(job.stands, 1):
        pose, dumps = job.steps["pose"][stand[0]], job.dumps(stand)
        spoil = max(dumps, key=dumps.__getitem__)
        values = (
            number,
            *plot.to_site(pose[:3]).round(3).tolist(),
            plot.heading_deg(pose.item(3)),
            len(stand),
            round(float(job.steps["removed_m3"][stand].sum()), 3),
            round(float(job.steps["seconds"][stand].sum()), 1),
            *plot.to_site(spoil).round(3).tolist(),
        )
        yield dict(zip(STAND_COLUMNS, values, strict=True))


def features_of(
    layout: Layout, job: Job, top_mm: NDArray[np.int32], walls: Sequence[Wall]
) -> list[Feature]:
    plot, features = layout.plot, []
    for row in stand_rows(plot, job):
        place = shapely.Point(row["easting"], row["northing"], row["height"])
        features.append(Feature("stands", f"S{row['stand']}", place, row))
    if not layout.settings.held:
        features.append(Feature("entry", "entry", shapely.Point(plot.to_site(layout.entry[:2]))))
        features += _routes(layout, job)
    trucked = layout.settings.spoil == SPOIL_TRUCKS
    features += _trucks(plot, job) if trucked else _heaps(plot, top_mm)
    for number, outline in enumerate(plot.keep_outs, 1):
        features.append(Feature("keep-outs", f"K{number}", outline.area))
    if plot.boundary:
        features.append(Feature("boundary", "boundary", plot.boundary.area))
    for number, wall in enumerate(walls, 1):
        about = {
            "height_m": wall["height_m"],
            "length_m": wall["length_m"],
            "limit_m": wall["limit_m"],
        }
        toe = shapely.Point(wall["easting"], wall["northing"])
        features.append(Feature("unstable-walls", f"W{number}", toe, about))
    return features


def _routes(layout: Layout, job: Job) -> Iterator[Feature]:
    """The way to each stand from the one before, and then the way out."""
    places_m = np.vstack([layout.entry[:2], job.steps["pose"][:, :2]])
    places = layout.plot.to_site(places_m).round(3)
    stops = [0, *(stand[0] + 1 for stand in job.stands), len(places) - 1]
    for number, (first, last) in enumerate(itertools.pairwise(stops), 1):
        leg = [place for place, _ in itertools.groupby(places[first : last + 1].tolist())]
        if len(leg) > 1:
            to = number if number <= len(job.stands) else None
            name, line = f"to S{to}" if to else "out", shapely.LineString(leg)
            yield Feature("routes", name, line, {"stand": to})


def _trucks(plot: Plot, job: Job) -> Iterator[Feature]:
    for number, stand in enumerate(job.stands, 1):
        for count, (place, buckets) in enumerate(job.dumps(stand).items(), 1):
            name = f"T{number}" if count == 1 else f"T{number}.{count}"
            about = {"stand": number, "loose_m3": round(buckets * plot.rig.capacity_m3, 1)}
            yield Feature("trucks", name, shapely.Point(plot.to_site(place)), about)


def _heaps(plot: Plot, top_mm: NDArray[np.int32]) -> Iterator[Feature]:
    """Heaps that touch are one."""
    above_mm = top_mm - plot.cells["survey_mm"]
    numbers, _ = ndimage.label(above_mm > TOLERANCE_MM / 5)
    parts, to_site = ndimage.find_objects(numbers), rasterio.Affine(*plot.lattice.matrix[:2].flat)
    bases = rasterio.features.shapes(numbers, numbers > 0, transform=to_site)
    for base, found in sorted(bases, key=lambda pair: pair[1]):
        part = parts[(number := int(found)) - 1]
        own_mm = above_mm[part][numbers[part] == number]
        about = {"loose_m3": round(plot.volume_m3(own_mm), 1), "height_m": own_mm.max() / 1000}
        smooth = shapely.geometry.shape(base).simplify(plot.rig.cell_m / plot.site.units.plan_m)
        yield Feature("heaps", f"H{number}", smooth, about)
