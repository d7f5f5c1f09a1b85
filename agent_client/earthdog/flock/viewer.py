"""An episode of flock on a page."""

import numpy as np

from earthdog.viewer.scenes import Field, Steps, Take, Viewer, millimetres
from earthdog_api.flock.geometry import ARRIVAL_M, VX
from earthdog_api.observations import episode_observations
from earthdog_api.tables import take
from earthdog_storage.episodes import Episode


class FlockViewer(Viewer):
    def take(self, episode: Episode, steps: Steps) -> Take:
        states = take(episode.states, steps)
        seen = episode_observations(episode.task, states)
        west, east, north, gate, pen = seen["field"][0].tolist()
        if gate:
            goal = np.array([(-pen / 2, 0), (-pen / 2, -pen), (pen / 2, -pen), (pen / 2, 0)])
            corners = (west, 0), (west, north), (east, north), (east, 0)
            fences = [np.array([(-gate / 2, 0), *corners, (gate / 2, 0)]), goal]
        else:
            bearings = np.linspace(0, 2 * np.pi, 48)
            goal, fences = ARRIVAL_M * np.column_stack([np.cos(bearings), np.sin(bearings)]), []
        field = Field(
            fences, goal, *(millimetres(seen[name][..., :VX]) for name in ("dogs", "sheep"))
        )
        plots = {
            "Penned (%)": 100 * states["penned"],
            "Mean distance (m)": states["mean_distance_m"],
            "Flock's radius (m)": states["radius_m"],
            "Time (s)": states["seconds"],
        }
        flock = seen["sheep"].shape[1]
        captions = [f"{n:.0f} of {flock} sheep penned" for n in flock * states["penned"]]
        return Take(field, plots, captions)
