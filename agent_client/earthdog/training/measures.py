"""Testing a policy, or a training run with its snapshots, for a study or a report."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from earthdog.connection import connect
from earthdog.kit import Kit
from earthdog.options.config import Config
from earthdog.options.stored import is_unfinished, stored_conditions
from earthdog.output.progress import console
from earthdog.playing.curves import snapshot_curve
from earthdog.playing.evaluation import play
from earthdog.playing.rollout import Draws
from earthdog.playing.scoring import read_evaluation
from earthdog.results.result import CURVE, UNFINISHED, Incomplete, Result
from earthdog.training.snapshots import snapshot_steps
from earthdog_storage.reader import open_log

TRAINED = "trained"
"""The name of a task's own way of training, if it has only one."""


class Measures:
    """These suit any task. A kit may add to them, for its own methods."""

    steps_are: ClassVar[str] = "steps"
    curve_domain: ClassVar[str | None] = None
    """The one domain of the learning curve, where testing each snapshot in all would be slow."""

    def measure(
        self, kit: Kit, policy: str | Path, options: Config, test: Path, server: str | None
    ) -> Result:
        """`policy` is a name or a training run, and `options` are a study's."""
        chosen = options.model_dump()
        given = kit.settings_in(chosen) | {"seed": chosen.get("test_seed", 0)}
        given |= {name: chosen[name] for name in chosen.keys() & {"episodes", "device"}}
        if isinstance(policy, Path):
            return self._measure_run(kit, policy, given, test, server)
        play(kit, Draws.EVAL, policy, test, given, server)
        return self.read_test(kit, test)

    def read_training(self, kit: Kit, run: Path, episodes: int, server: str | None) -> Result:
        """Tests a run as a study would, with the settings that it was trained for."""
        console.print(f"testing {run} and its snapshots")
        given = kit.settings_in(stored_conditions(run)) | {"episodes": episodes}
        with tempfile.TemporaryDirectory() as test:
            return self._measure_run(kit, run, given, Path(test), server)

    def read_test(self, kit: Kit, run: Path) -> Result:
        """The result of a run of `eval`."""
        if kit.report:
            return kit.report().read_test(kit, run)
        log = open_log(run)
        return read_evaluation(kit, log, kit.settings(**kit.settings_in(log.config)).model_dump())

    def own_domain(self, trained: Mapping[str, Any]) -> list[Any] | None:
        """Where a run that was trained so is tested, in the place of the task's test domains."""
        return None

    def look_inside(self, result: Result, run: Path, snapshots: Sequence[int], test: Path) -> None:
        """Adds to a run's result whatever else its task's report shows."""

    def _measure_run(
        self, kit: Kit, run: Path, given: Mapping[str, Any], test: Path, server: str | None
    ) -> Result:
        trained, unfinished = stored_conditions(run), is_unfinished(run)
        snapshots = snapshot_steps(kit.task, run)
        resume = f"go on with `earthdog train {kit.task.name} --out {run} --resume`"
        if unfinished and not snapshots:
            raise Incomplete(f"{run} has no weights yet: {resume}")
        if own := self.own_domain(trained):
            given = {**given, "domain": own}
        # By its number, since a run that is being trained may gain another meanwhile.
        last = max(snapshots, default=None)
        with connect(server) as connection:
            play(kit, Draws.EVAL, run, test, {**given, "snapshot": last}, connection)
            result = self.read_test(kit, test)
            if self.curve_domain in result.scores and not own:
                given = {**given, "domain": self.curve_domain}
            if snapshots:
                means = snapshot_curve(kit, run, list(snapshots), result, given, connection)
                result.details[CURVE] = {"steps": list(snapshots.values()), "means": means}
        result.method, result.seed = trained.get("method", TRAINED), trained["seed"]
        result.config = trained
        if last and snapshots[last] < trained["steps"]:
            reached = f"at {snapshots[last]:,} of {trained['steps']:,} {self.steps_are}"
            result.config[UNFINISHED] = reached
            result.missing.append(
                f"{run} has not finished training, and is tested {reached}: {resume}"
            )
        self.look_inside(result, run, list(snapshots), test)
        return result
