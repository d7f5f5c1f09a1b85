"""The paper's policy map, and captures over time."""

from collections.abc import Mapping, Sequence

import numpy as np

from earthdog.herding.learning.dogs import TrainedDog
from earthdog.herding.learning.trials import BIN_S, Trial
from earthdog.herding.viewer import in_words
from earthdog.results.charts import Axis, Chart, Dots, Line, Panel, from_zero
from earthdog_api.v1 import herding_pb2 as pb

_HIDDEN = -1.25
"""Where "not visible" is drawn."""
_TICKS = (_HIDDEN, "unseen"), (-0.8, "left"), (0, "centre"), (0.8, "right")


def policy_map(dog: TrainedDog) -> Chart:
    """The paper's Figure 2: the best option by where sheep and cage are in the image.

    It is blank where the dog has no preference. A dog with a memory is shown with an empty one.
    """
    places = np.append(_HIDDEN, np.linspace(-0.96, 0.96, 13))
    sheep, cage = (grid.ravel() for grid in np.meshgrid(places, places))
    fresh, panels = np.zeros(len(sheep), np.intp), []
    x, y = (Axis(f"{name} in the image", (-1.4, 1.1), _TICKS) for name in ("Sheep", "Cage"))
    for side, angle in ("left", 45), ("right", -45):
        seen = [column for x in (sheep, cage) for column in (x * (x > _HIDDEN), x > _HIDDEN)]
        observations = np.stack([*seen, np.full(len(sheep), angle)], axis=1, dtype=np.float32)
        values = dog.values[dog.view.state(observations, fresh, fresh)]
        decided = (values == values.max(axis=1, keepdims=True)).sum(axis=1) == 1
        marks = []
        for option in pb.DogOption.values():
            chosen = decided & (values.argmax(axis=1) == option)
            marks.append(Dots(f"A{option} {in_words(option)}", sheep[chosen], cage[chosen]))
        panels.append(Panel(f"Head turned {side}", x, y, marks))
    return Chart(panels, 2, is_tall=True)


def captures_over_time(groups: Mapping[str, Sequence[Trial]]) -> Chart:
    """Each group's mean rate, in a band from its 10th to its 90th percentile of trials."""
    lines = []
    for label, trials in groups.items():
        captures = np.array([trial["captures"] for trial in trials])
        edges = np.append(np.arange(captures.shape[1]) * BIN_S / 3600, trials[0]["sim_hours"])
        rates, hours = captures / np.diff(edges), (edges[:-1] + edges[1:]) / 2
        low, high = np.percentile(rates, (10, 90), axis=0)
        lines.append(Line(label, hours, rates.mean(axis=0), (low, high)))
    panel = Panel("", Axis("Simulated hours"), Axis("Captures an hour", from_zero(lines)), lines)
    return Chart([panel], 1, is_tall=True)
