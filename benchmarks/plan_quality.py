"""How much of the cut in reach a plan removes, and how much it overcuts, on easy and hard sites.

Each cell is the range over the four test soils. The machine is at the origin, facing north.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import rasterio

import earthdog

CELL_M, HALF_M = 0.1, 10
X, Y = np.meshgrid(*(way * (np.arange(-HALF_M, HALF_M, CELL_M) + CELL_M / 2) for way in (1, -1)))

# The ground and the design.
SITES = {
    "heap 1.5 m high": (1.5 * (1 - np.hypot(X - 0.7, Y - 5) / 2.5).clip(0), 0),
    "1 in 3 slope, cut level": ((Y - 3).clip(0) / 3, 0),
    "pit 1 m deep, 1 in 1 sides": (0, -(2 - np.maximum(abs(X), abs(Y - 5))).clip(0, 1)),
    "trench 1 m deep, 1 in 1 sides": (0, -(1.8 - abs(Y - 5)).clip(0, 1)),
    "layer 10 cm thick": (0.1, 0),
    "trench 1 m deep and wide, vertical walls, along the arm": (0, -1.0 * (abs(X) < 0.5)),
    "the same trench across the arm": (0, -1.0 * (abs(Y - 5) < 0.5)),
}


def write(path, heights):
    cells = rasterio.Affine(CELL_M, 0, -HALF_M, 0, -CELL_M, HALF_M)
    with rasterio.open(path, "w", "GTiff", *X.shape, 1, None, cells, "float32") as file:
        file.write(np.broadcast_to(heights, X.shape), 1)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="pretrained")
    policy = parser.parse_args().policy
    print("| site | m3 in reach | % removed | % overcut | digs |\n|---|--:|--:|--:|--:|")
    for name, (ground, design) in SITES.items():
        with tempfile.TemporaryDirectory() as folder:
            files = write(Path(folder, "a.tif"), ground), write(Path(folder, "b.tif"), design)
            result = earthdog.plan(*files, (0, 0, 0), out=Path(folder, "plan"), policy=policy)
        reach_m3, soils = result["reachable_m3"], result["soils"].values()
        columns = (
            [100 * (1 - soil["left_m3"] / reach_m3) for soil in soils],
            [100 * soil["overcut_m3"] / reach_m3 for soil in soils],
            result["digs_range"],
        )
        ranges = " | ".join(f"{min(each):.0f} to {max(each):.0f}" for each in columns)
        print(f"| {name} | {reach_m3:.1f} | {ranges} |", flush=True)


if __name__ == "__main__":
    main()
