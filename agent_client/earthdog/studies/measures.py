"""The result of a run: by its kit's own measures where those apply, or else by the usual ones."""

from pathlib import Path

from earthdog.kit import Kit
from earthdog.results.result import Result
from earthdog.training.measures import Measures

measure, read_test = Measures().measure, Measures().read_test


def read_training(kit: Kit, run: Path, episodes: int, server: str | None) -> Result:
    """Tests a run as a study would, with the settings that it was trained for."""
    own = kit.report() if kit.report and kit.training_of(run) is kit.training else Measures()
    return own.read_training(kit, run, episodes, server)
