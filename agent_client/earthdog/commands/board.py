"""Writing a folder that TensorBoard reads, and can watch as it grows."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from earthdog_storage.episodes import Episode
from earthdog_storage.reader import Metrics

FILE = "events.out.tfevents.earthdog"


def start(folder: Path) -> None:
    folder.mkdir()
    with (folder / FILE).open("wb") as file:
        # Without this version, TensorBoard takes a step that goes back for a restart.
        _write(file, wall_time=time.time(), file_version="brain.Event:2")


def append(
    folder: Path, happenings: Iterable[Episode | Metrics], server: str | None = None
) -> tuple[int, int]:
    """Returns the counts of episodes and steps.

    Each is in the file as soon as it has come, but for compact episodes, which wait for a batch.
    """
    from earthdog.replay import with_states  # Not at the top, since it loads gRPC.

    def past_the_metrics() -> Iterator[Episode]:
        for each in happenings:
            if isinstance(each, Metrics):
                _write_scalars(file, each)
            else:
                yield each

    episodes = steps = 0
    with (folder / FILE).open("ab") as file:
        for each in with_states(past_the_metrics(), server):
            if each.steps:
                episodes, steps = episodes + 1, steps + each.steps
                if each.ran_to_end:
                    figures = {f"episode/{name}": value for name, value in each.figures.items()}
                    _write_scalars(file, Metrics(steps, figures, time.time()))
    return episodes, steps


def _write_scalars(file: BinaryIO, metrics: Metrics) -> None:
    scalars = [{"tag": tag, "simple_value": value} for tag, value in metrics.values.items()]
    _write(file, wall_time=metrics.unix_time_s, step=metrics.step, summary={"value": scalars})


def _write(file: BinaryIO, **event: Any) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    RecordWriter(file).write(Event(**event).SerializeToString())
    file.flush()
