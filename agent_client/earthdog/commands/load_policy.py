"""A policy to use outside earthdog's own loop."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from earthdog.playing.lookup import PolicyLike, resolve_policy, trained_for
from earthdog.policy import BatchPolicy, Oracle
from earthdog.registry import find_kit
from earthdog_api.errors import UserError

if TYPE_CHECKING:
    from earthdog.earthworks.real.worksite import Worksite
    from earthdog.excavation.digger import SectorDigger


@overload
def load_policy(
    policy: Literal["pretrained"],
    task: Literal["excavation", "Excavation-v0"] | None = None,
    *,
    device: str = "cpu",
    estimator: Any = None,
    snapshot: int | None = None,
    site: None = None,
    **settings: Any,
) -> "SectorDigger": ...


@overload
def load_policy(
    policy: PolicyLike,
    task: str | None = None,
    *,
    device: str = "cpu",
    estimator: Any = None,
    snapshot: int | None = None,
    site: "Worksite | None" = None,
    **settings: Any,
) -> BatchPolicy: ...


def load_policy(
    policy: PolicyLike,
    task: str | None = None,
    *,
    device: str = "cpu",
    estimator: Any = None,
    snapshot: int | None = None,
    site: "Worksite | None" = None,
    **settings: Any,
) -> BatchPolicy:
    """A policy to call `reset()` and `act(observation)` on.

    `task` is needed only for a policy that is given by name, and is not excavation's. `estimator`
    is a folder from `estimator train`, or an object to load the run's own into. `settings` are such
    as `machine=`. Or `site` gives an Earthworks policy a real job, and the planner's moves.
    """
    trained = trained_for(Path(policy)) if isinstance(policy, str | os.PathLike) else None
    usual = "earthworks" if site else "excavation"
    kit = find_kit(task or (trained.id if trained else usual))
    if site and (settings or kit.task.name != usual):
        raise UserError("a site takes an earthworks policy, and has all its settings itself")
    player = resolve_policy(kit, policy, device=device, estimator=estimator, snapshot=snapshot)
    if isinstance(player, Oracle):
        raise UserError("the oracle probes the simulator, so only evaluate and collect can run it")
    if site:
        from earthdog.earthworks.planning.foreman import with_moves

        player = with_moves(player, site.soils)
        player.prepare(site.settings.SerializeToString())
        return player
    player.prepare(kit.encode_settings(settings, ["task", "device", "estimator", "snapshot"]))
    return player
