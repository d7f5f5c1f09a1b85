"""An episode of herding on a page. The log has the robots' places at the end of each option."""

import numpy as np

from earthdog.viewer.scenes import Field, Points, Steps, Take, Viewer, millimetres
from earthdog_api import fields
from earthdog_api.herding.arena import CAGE_M, FIELD_M, Arena
from earthdog_api.v1.herding_pb2 import DogOption
from earthdog_storage.episodes import Episode


class ArenaViewer(Viewer):
    def take(self, episode: Episode, steps: Steps) -> Take:
        states, task = episode.states, episode.task
        arena = Arena((episode.domain or task.named_domains[task.default_domain])["cage_opening_m"])
        tip = 2 * arena.gate.real - CAGE_M
        cage = np.array([(0, CAGE_M), (tip, CAGE_M), (CAGE_M, tip), (CAGE_M, 0), (0, 0)])
        fence = FIELD_M * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])

        def places_m(robot: str) -> Points:
            return millimetres(
                np.column_stack([states[f"{robot}_{axis}_m"] for axis in "xy"])[steps]
            )

        dog_m, sheep_m = places_m("dog"), places_m("sheep")
        plots = {
            "Sheep to the cage's gate (m)": abs(sheep_m @ (1, 1j) - arena.gate),
            "Dog to the sheep (m)": abs((dog_m - sheep_m) @ (1, 1j)),
            "Time (s)": states["duration_s"].cumsum(dtype=np.float64)[steps],
        }
        captions = ["The start", *(in_words(episode.actions.item(step - 1)) for step in steps[1:])]
        field = Field([fence, cage[:2], cage[2:4]], cage, dog_m[:, None], sheep_m[:, None])
        return Take(field, plots, [caption.capitalize() for caption in captions])


def in_words(option: DogOption.ValueType) -> str:
    return fields.word(DogOption.DESCRIPTOR, option).replace("_", " ")
