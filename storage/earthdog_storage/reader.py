"""Reading a run's log: episodes as numpy arrays, with no server."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args

from earthdog_api.errors import UserError, unknown
from earthdog_storage.decoder import BrokenEpisode, decode_episode, decode_summary
from earthdog_storage.episodes import Episode as Episode
from earthdog_storage.episodes import Outcome, Purpose, Summary
from earthdog_storage.logfile import LogFile
from earthdog_storage.rows import Kind, Row
from earthdog_storage.run import PathLike, log_files, read_config, task_of

PAGE_EPISODES = 64


class DamagedLogWarning(UserWarning):
    """Part of a log could not be read, and was left out."""


class Filters(TypedDict, total=False):
    """An episode must pass all that are given. None is the same as not given."""

    purpose: str | None
    domain: str | Sequence[str] | None
    """The label of the episode's domain, or several labels."""
    parameters: Mapping[str, tuple[float, float]] | None
    """The least and greatest values of some of the domain's parameters."""
    outcome: Outcome | None
    min_return: float | None
    max_return: float | None


@dataclass(frozen=True)
class Metrics:
    step: int
    values: dict[str, float]
    unix_time_s: float

    @classmethod
    def of(cls, row: Row) -> "Metrics":
        recorded = row.event().metrics_recorded
        return cls(recorded.step, dict(sorted(recorded.values.items())), recorded.unix_time_s)


class Log:
    """A run's log as it stood when it was opened. It holds no file open between calls.

    Episodes are numbered from 0 in order of starting, one writer's after another's. Whatever
    cannot be read is left out, with a DamagedLogWarning and a line in `damage`.
    """

    def __init__(self, run: PathLike) -> None:
        self.path = Path(run).absolute()
        self.config: dict[str, Any] = read_config(run)
        self.task = task_of(self.config)
        self.damage: list[str] = []
        self.files = [LogFile(path, self._report) for path in log_files(self.path)]
        for file in self.files:
            for row in file.of_kind(Kind.WRITER_OPENED):
                if (logged := row.event().writer_opened.task) != self.task.id:
                    raise UserError(
                        f"{file.path} holds {logged}, not {self.task.id}: "
                        "read it with the release of earthdog that wrote it"
                    )

    def __len__(self) -> int:
        return sum(file.head.episodes for file in self.files)

    @property
    def sealed(self) -> bool:
        """Whether every writer has closed its file."""
        return bool(self.files) and all(file.sealed for file in self.files)

    def first_episode(self, file: LogFile) -> int:
        """The run's number for what is episode 0 in one of its files."""
        return sum(before.head.episodes for before in self.files[: self.files.index(file)])

    def episode(self, number: int) -> Episode:
        """One episode. A negative number counts from the end."""
        if not -len(self) <= number < len(self):
            have = f"choose from 0 to {len(self) - 1}" if len(self) else "it has none yet"
            raise UserError(f"{self.path} has no episode {number}: {have}")
        number %= len(self)
        for found in self._read(number, number + 1, steps=True):
            assert isinstance(found, Episode)
            return found
        raise UserError(f"episode {number} is damaged: `earthdog log verify` says where")

    def episodes(self, start: int = 0, **filters: Unpack[Filters]) -> Iterator[Episode]:
        """Streams the episodes from number `start` on."""
        for found in filter(Filter(self, **filters), self._read(start, len(self), steps=True)):
            assert isinstance(found, Episode)
            yield found

    def summaries(self, start: int = 0, **filters: Unpack[Filters]) -> Iterator[Summary]:
        """Like `episodes`, but much quicker, since it reads no steps."""
        return filter(Filter(self, **filters), self._read(start, len(self), steps=False))

    def find_label(self, name: str) -> str:
        """The domain that a user means: one of the task's own, or a label in this log."""
        if (named := name.lower().replace("_", "-")) in self.task.named_domains:
            return named
        labels = dict.fromkeys(self.task.named_domains)
        for summary in self.summaries():
            if summary.label.lower() == name.lower():
                return summary.label
            labels[summary.label] = None
        raise unknown("domain", name, labels)

    def metrics(self) -> Iterator[Metrics]:
        for file in self.files:
            yield from map(Metrics.of, filter(file.stands, file.of_kind(Kind.METRICS_RECORDED)))

    def versions(self) -> list[dict[str, str]]:
        """The simulator's platform and libraries, each time that a writer was opened."""
        return [dict(versions) for file in self.files for versions in file.versions]

    def _read(self, start: int, stop: int, steps: bool) -> Iterator[Summary]:
        offset = 0
        for file in self.files:
            numbers = range(max(start - offset, 0), min(stop - offset, file.head.episodes))
            for first in range(0, len(numbers), PAGE_EPISODES):
                page = file.of_episodes(numbers[first : first + PAGE_EPISODES], steps)
                for own, rows in page.items():
                    try:
                        yield self._decode(file, own, offset + own, rows, steps)
                    except BrokenEpisode:
                        file.report(f"episode {offset + own} cannot be read")
            offset += file.head.episodes

    def _decode(
        self, file: LogFile, own: int, number: int, rows: list[Row], steps: bool
    ) -> Summary:
        ended = bool(rows) and rows[-1].kind == Kind.EPISODE_ENDED
        # In a damaged file, an episode that seems open may be one whose end is lost.
        if not ended and (file.sealed or file.damaged):
            raise BrokenEpisode
        if ended and not steps:
            return decode_summary(self.task, number, rows, file.blobs)
        if not steps:
            rows = file.of_episodes(range(own, own + 1), steps=True)[own]
        return decode_episode(self.task, number, rows, file.blobs, file.versions)

    def _report(self, problem: str) -> None:
        if problem not in self.damage:
            self.damage.append(problem)
            warnings.warn(problem, DamagedLogWarning, stacklevel=2)


class Filter:
    """Filters as a test of one episode."""

    def __init__(self, log: Log, **filters: Unpack[Filters]) -> None:
        """A name that is mistyped is refused, since it would match nothing."""
        self._purpose, self._outcome = filters.get("purpose"), filters.get("outcome")
        self._ranges = filters.get("parameters") or {}
        for kind, names, known in (
            ("filter", list(filters), list(Filters.__annotations__)),
            ("purpose", [self._purpose], get_args(Purpose)),
            ("outcome", [self._outcome], get_args(Outcome)),
            ("parameter", list(self._ranges), [field.name for field in log.task.parameters]),
        ):
            for name in names:
                if name is not None and name not in known:
                    raise unknown(kind, name, known)
        domain = filters.get("domain") or ()
        labels = [domain] if isinstance(domain, str) else domain
        self._labels = {log.find_label(name).lower() for name in labels}
        low, high = filters.get("min_return"), filters.get("max_return")
        self._low = -math.inf if low is None else low
        self._high = math.inf if high is None else high

    def __call__(self, episode: Summary) -> bool:
        values, ranges = episode.domain or {}, self._ranges.items()
        return (
            self._purpose in (None, episode.purpose)
            and self._outcome in (None, episode.outcome)
            and (not self._labels or episode.label.lower() in self._labels)
            and all(low <= values.get(key, math.nan) <= high for key, (low, high) in ranges)
            and self._low <= episode.total_reward <= self._high
        )


def open_log(run: PathLike) -> Log:
    """The log of the run in a folder, which may be read-only or still being written."""
    return Log(run)
