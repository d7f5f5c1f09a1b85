"""Between a policy and a real machine: point clouds in, arcs out."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.pose import Pose, points_of
from earthdog.excavation.guidance.arcs import Workspace
from earthdog.excavation.guidance.placing import above_tracks_m, pixels_of
from earthdog.survey.cloud import medians
from earthdog.survey.design import DesignLike, Level, convert, read_design, units_of
from earthdog.survey.site import check_datum
from earthdog.survey.surface import Shape, Surface
from earthdog_api.errors import UserError
from earthdog_api.excavation.sector import as_image
from earthdog_api.tasks import find_task


def observe(points: ArrayLike, pose: Pose, design: DesignLike) -> NDArray[np.float32]:
    """The observation for rows of easting, northing and height.

    A pixel is the median of the points in it, above the design, and NaN if there are none.
    """
    cloud, ahead = points_of(points, "points"), _workspace(pose, design)
    ground_m = (medians(cloud, pixels_of(pose)) - pose.height) * pose.site_units.height_m
    excess_m = ground_m - ahead.design_m
    if np.isnan(excess_m[ahead.workable]).all():
        raise UserError("no point is in the machine's reach: give them in the site's coordinates")
    check_datum(ground_m - ahead.drawn_m, f"the pose is in {pose.site_units}")
    return np.where(ahead.workable, excess_m.round(3).clip(-32, 32), 0).astype(np.float32)[None]


def action_to_arc(action: ArrayLike, observation: ArrayLike, pose: Pose, design: DesignLike) -> Arc:
    """The path on the site for an action that was chosen from `observation`."""
    checked = find_task("Excavation-v0").only_action(np.asarray(action)[None])
    return _workspace(pose, design).arc(checked, as_image(observation).astype(np.float64))


def arc_to_action(
    arc: Arc | ArrayLike, observation: ArrayLike, pose: Pose, design: DesignLike
) -> NDArray[np.float32]:
    """The action nearest to an arc, or to the deepest point that the teeth really reached.

    `observation` is the one from before the dig.
    """
    deepest = np.asarray(arc.deepest if isinstance(arc, Arc) else arc, np.float64)
    if deepest.shape != (3,) or not np.isfinite(deepest).all():
        raise UserError("give an Arc, or its deepest point's easting, northing and height")
    return _workspace(pose, design).action(deepest, as_image(observation).astype(np.float64))


def _workspace(pose: Pose, design: DesignLike) -> Workspace:
    target, units = read_design(design), pose.site_units
    shape: Shape = (
        convert(target, units_of(target, units), units)
        if isinstance(target, Surface)
        else Level(target)
    )
    ahead = Workspace(pose, above_tracks_m(shape, pose))
    if not ahead.workable.any():
        raise UserError("the design has no data in the machine's reach: check the pose's units")
    return ahead
