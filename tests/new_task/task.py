import numpy as np

from earthdog_api.episodes import Outcomes
from earthdog_server.simulator import BatchSimulator


class Simulator(BatchSimulator):
    def __init__(self, slots):
        super().__init__(slots)
        self.places, self.winds = np.zeros((2, slots), np.float32)

    def reset(self, slots, specs):
        self.places[slots] = 0
        self.winds[slots] = [spec.domain["wind"] for spec in specs]
        return {"place": self.places[slots]}

    def step(self, slots, actions):
        self.places[slots] += actions["stride"] + self.winds[slots]
        arrived = self.places[slots] > 10
        never = np.zeros_like(arrived)
        return Outcomes(arrived.astype(float), arrived, never, {"place": self.places[slots]})
