"""Between a policy and a real machine, for either digging task.

Given a design, these serve Excavation-v0. Given a `Worksite`, they serve Earthworks-v0.
"""

from typing import TYPE_CHECKING, Any, TypeGuard, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earthdog.digging.guidance.arcs import Arc
from earthdog.digging.guidance.pose import Pose
from earthdog.excavation.guidance import driving
from earthdog.survey.design import DesignLike
from earthdog_api.errors import UserError
from earthdog_api.observations import Observation

if TYPE_CHECKING:
    from earthdog.earthworks.real.plots import Scan
    from earthdog.earthworks.real.worksite import Worksite


@overload
def observe(points: ArrayLike, pose: Pose, design: DesignLike) -> NDArray[np.float32]: ...


@overload
def observe(
    points: "Scan | None",
    pose: Pose,
    design: "Worksite",
    *,
    executed: Arc | ArrayLike | None = None,
    force_kn: ArrayLike | None = None,
    bucket: float | None = None,
) -> dict[str, NDArray[np.float32]]: ...


def observe(
    points: Any,
    pose: Pose,
    design: "DesignLike | Worksite",
    *,
    executed: Arc | ArrayLike | None = None,
    force_kn: ArrayLike | None = None,
    bucket: float | None = None,
) -> Observation:
    """The observation for a scan, which is rows of easting, northing and height.

    A `Worksite` also takes the dig since the last call: the path that was `executed`, the force at
    each of its points, and how full the `bucket` now is. Its scan may be a file, or None.
    """
    if _is_design(design):
        if any(each is not None for each in (executed, force_kn, bucket)):
            raise UserError(
                "only Earthworks feels a dig: give a Worksite in the place of the design"
            )
        return driving.observe(points, pose, design)
    from earthdog.earthworks.real import guidance

    return guidance.observe(points, pose, cast("Worksite", design), executed, force_kn, bucket)


def action_to_arc(
    action: Any, observation: Observation, pose: Pose, design: "DesignLike | Worksite"
) -> Arc:
    """The path on the site for an action that was chosen from the latest `observation`."""
    if _is_design(design):
        return driving.action_to_arc(action, observation, pose, design)
    from earthdog.earthworks.real import guidance

    return guidance.action_to_arc(action, pose, cast("Worksite", design))


def arc_to_action(
    arc: Arc | ArrayLike, observation: Observation, pose: Pose, design: "DesignLike | Worksite"
) -> NDArray[np.float32]:
    """The action nearest to an arc. `observation` is the one from before the dig.

    In the place of an `Arc`, a design takes the deepest point that the teeth really reached, and a
    `Worksite` their whole path.
    """
    if _is_design(design):
        return driving.arc_to_action(arc, observation, pose, design)
    from earthdog.earthworks.real import guidance

    return guidance.arc_to_action(arc, cast("Worksite", design))


def _is_design(design: object) -> TypeGuard[DesignLike]:
    """Told without importing Earthworks, which needs the `site` extra."""
    return not hasattr(design, "plot")
