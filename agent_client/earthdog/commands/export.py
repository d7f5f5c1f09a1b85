"""A log's episodes in other tools' formats: CSV, Minari and TensorBoard."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from earthdog.commands import board
from earthdog.options.extras import require_extra
from earthdog.output.spreadsheets import write_csv
from earthdog_api.errors import UserError, unknown
from earthdog_storage.episodes import Episode
from earthdog_storage.follow import follow_run
from earthdog_storage.outputs import writing
from earthdog_storage.reader import Filter, Filters, Log, open_log
from earthdog_storage.run import PathLike

Format = Literal["csv", "episodes-csv", "minari", "tensorboard"]


class Export(TypedDict):
    out: str
    episodes: int
    steps: int


@dataclasses.dataclass(frozen=True)
class _Source:
    log: Log
    filters: Filters
    episodes: Iterator[Episode]
    name: str
    """That of the file or folder, once it is complete."""


def export_log(
    run: PathLike | Log,
    out: PathLike,
    format: Format = "csv",
    server: str | None = None,
    **filters: Unpack[Filters],
) -> Export:
    """Writes episodes as a new file (CSV) or folder, which appears only once it is complete."""
    log, out = run if isinstance(run, Log) else open_log(run), Path(out)
    if format not in _WRITERS:
        raise unknown("format", format, _WRITERS)
    if "csv" not in format:
        require_extra(format, format)
    result = Export(out=str(out), episodes=0, steps=0)

    def counted() -> Iterator[Episode]:
        from earthdog.replay import with_states  # Not at the top, since it loads gRPC.

        for episode in with_states(log.episodes(**filters), server):
            if episode.steps:
                result["episodes"] += 1
                result["steps"] += episode.steps
                yield episode

    with writing(out) as partial:
        _WRITERS[format](_Source(log, filters, counted(), out.name), partial)
        if not result["episodes"]:
            raise UserError(f"{log.path} has no such episodes to export: see `earthdog log list`")
    return result


def follow_on_tensorboard(
    run: PathLike,
    out: PathLike,
    patience_s: float = 60,
    server: str | None = None,
    **filters: Unpack[Filters],
) -> Export:
    """Exports a run for TensorBoard to a new folder, and adds to that until the run stops."""
    require_extra("tensorboard", "tensorboard")
    Filter(open_log(run), **filters)  # So that a mistake leaves no folder behind.
    with writing(Path(out)) as partial:
        board.start(partial)
    episodes, steps = board.append(Path(out), follow_run(run, patience_s, **filters), server)
    return Export(out=str(out), episodes=episodes, steps=steps)


def step_rows(episode: Episode) -> list[dict[str, Any]]:
    """Each step's action, reward and next state, less images and arrays. Step 0 is the reset."""
    actions = np.atleast_2d(episode.actions.T)
    taken = dict(zip(episode.task.actions.names, (column.T for column in actions), strict=True))
    taken["reward"] = episode.rewards
    columns: dict[str, list[Any]] = {"step": list(range(episode.steps + 1))}
    columns |= {name: [None, *column.tolist()] for name, column in taken.items()}
    for name, column in episode.states.items():
        if column.dtype != object:
            # What a real machine did not measure is NaN, which JSON does not have.
            columns[name] = [None if value != value else value for value in column.tolist()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _steps_csv(source: _Source, out: Path) -> None:
    def rows(episode: Episode) -> Iterator[dict[str, Any]]:
        about = {"episode": episode.number, "domain": episode.label}
        for row in step_rows(episode):
            yield about | row | {"outcome": episode.outcome if row["step"] == episode.steps else ""}

    write_csv((row for episode in source.episodes for row in rows(episode)), out)


def _episodes_csv(source: _Source, out: Path) -> None:
    def row(episode: Episode) -> dict[str, Any]:
        return {
            "episode": episode.number,
            "purpose": episode.purpose,
            "domain": episode.label,
            "seed": episode.spec.seed if episode.spec else None,
            "outcome": episode.outcome,
            **episode.figures,
            **{name: (episode.domain or {}).get(name) for name in parameters},
        }

    parameters = [field.name for field in source.log.task.parameters]
    write_csv(map(row, source.episodes), out)


def _minari(source: _Source, out: Path) -> None:
    import gymnasium
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    from earthdog.envs.logged import make_options, padded, reset_options, widest_spaces
    from earthdog.playing.spaces import in_action_space

    def buffer(episode: Episode) -> Any:
        last = np.arange(episode.steps) == episode.steps - 1
        return EpisodeBuffer(
            seed=episode.spec.seed if episode.spec else None,
            options=reset_options(episode),
            observations=padded(episode.observations, seen),
            actions=padded(in_action_space(task, episode.actions), taken),
            rewards=episode.rewards,
            terminations=last & episode.terminated,
            # Minari has no third ending, and a learner must bootstrap from an interrupted step.
            truncations=last & (not episode.terminated),
            infos=episode.reported,
        )

    out.mkdir()
    data = out.absolute() / "data"  # Minari mislays its files under a relative path.
    task, registered = source.log.task, gymnasium.spec(f"earthdog/{source.log.task.id}")
    summaries = list(source.log.summaries(**source.filters))
    options = make_options(task, summaries)
    env_spec = dataclasses.replace(registered, kwargs=registered.kwargs | options)
    seen, taken = widest_spaces(task, summaries)
    storage = MinariStorage.new(data, seen, taken, env_spec)
    name = source.name if re.fullmatch(r"[-\w]+-v\d+", source.name) else task.id.lower()
    storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__})
    storage.update_episodes(map(buffer, source.episodes))


def _tensorboard(source: _Source, out: Path) -> None:
    board.start(out)
    board.append(out, itertools.chain(source.episodes, source.log.metrics()))


_WRITERS: dict[str, Callable[[_Source, Path], None]] = {
    "csv": _steps_csv,
    "episodes-csv": _episodes_csv,
    "minari": _minari,
    "tensorboard": _tensorboard,
}
