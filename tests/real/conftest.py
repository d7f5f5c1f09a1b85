import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import earthdog
from earthdog.survey.lattice import Box, Lattice
from earthdog.survey.surface import Grid, Surface

EXAMPLES = Path(__file__).parents[2] / "examples"
EAST, NORTH, LEVEL = 500_000, 4_100_000, 50
POSE = earthdog.Pose(EAST, NORTH, LEVEL, 90)
"""It faces east, so that x is ahead and y is to the left."""


def surface(heights):
    """A grid around the machine, from a function of metres east and north of it."""
    lattice = Lattice.covering(Box(EAST - 14, NORTH - 14, EAST + 14, NORTH + 14), 0.1)
    x, y = np.moveaxis(lattice.centres() - (EAST, NORTH), -1, 0)
    return Surface(Path("made up"), Grid(lattice, (LEVEL + heights(x, y) + 0 * x).__getitem__))


FLAT = surface(lambda x, y: 0)


def drag(depth_m, far_m=6.45, near_m=4.55, bearing_deg=0):
    """Straight down into level ground, along at one depth, and straight up."""
    way = np.exp(1j * np.radians(bearing_deg)) * np.array([far_m, far_m, near_m, near_m])
    return POSE.to_site(np.column_stack([way.real, way.imag, [0, -depth_m, -depth_m, 0]]))


def cloud(heights):
    x, y = np.mgrid[-8.95:9:0.1, -8.95:9:0.1].reshape(2, -1)
    return POSE.to_site(np.column_stack([x, y, heights(x, y) + 0 * x]))


def outline(file, left, bottom, right, top):
    """Writes a rectangle, in metres east and north of the machine."""
    corners = [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
    rings = [np.add(corners, (EAST, NORTH)).tolist()]
    file.write_text(json.dumps({"type": "Polygon", "coordinates": rings}))
    return file


@pytest.fixture(scope="session")
def loop(tmp_path_factory, server):
    """The folder in which the example has run, and what it printed."""
    folder, env = tmp_path_factory.mktemp("loop"), os.environ | {"EARTHDOG_SERVER": server}
    command = [sys.executable, EXAMPLES / "close_the_loop.py"]
    return folder, subprocess.check_output(command, cwd=folder, env=env, text=True)
