"""`earthdog plan` from start to exit, as a user runs it: whole jobs, and a stand on a large survey.

CPU time and the peak of memory are sums over the command and its private server. An untimed plan
comes first, since the first after installing compiles the simulator.
"""

import argparse
import json
import tempfile
from pathlib import Path

import measuring
import numpy as np
import rasterio

EAST, NORTH, LEVEL, CELL_M = 500_000, 4_100_000, 50, 0.05

FILES = Path(__file__).parents[1] / "tests/site/files"


def ground(x, y, rng):
    """Rolling ground with a centimetre of roughness, so that it compresses as a survey does."""
    rolling = LEVEL + 1 + 0.4 * np.sin(x / 7) * np.cos(y / 5)
    return rolling + 0.01 * rng.standard_normal(rolling.shape, np.float32)


def write_geotiff(path, side):
    half, rng = side * CELL_M / 2, np.random.default_rng(0)
    transform = rasterio.Affine(CELL_M, 0, EAST - half, 0, -CELL_M, NORTH + half)
    centres = (np.arange(side) + 0.5) * CELL_M - half
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "nodata": -9999}
    with rasterio.open(
        path, "w", "GTiff", side, side, 1, "EPSG:32611", transform, "float32", **layout
    ) as file:
        for top in range(0, side, 256):
            strip = ground(centres, -centres[top : top + 256, None], rng).astype(np.float32)
            file.write(strip, 1, window=((top, top + len(strip)), (0, side)))


def write_points(path, x, y, z):
    points = np.column_stack([EAST + x, NORTH + y, z])
    np.savetxt(path, points, "%.3f", ",", header="easting,northing,elevation", comments="")


def write_pit(path, length_m, width_m, depth_m):
    """A design whose sides rise at 1 in 1 from its floor, to above the ground."""
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    floor, rise_m = signs * (length_m / 2, width_m / 2), depth_m + 1
    x, y = np.vstack([floor, floor + signs * rise_m]).T
    write_points(path, x, y, LEVEL + 1 - depth_m + np.repeat([0, rise_m], 4))


def measure(*arguments):
    cost = measuring.measure("-m", "earthdog", "plan", *arguments, "--json")
    result = json.loads(cost.printed)
    figures = "{reachable_m3:,.0f} | {removed_m3:,.0f} | {stands} | {digs:,} | {hours:.1f}"
    costs = f"{cost.seconds:.1f} | {cost.cpu_s:.1f} | {cost.peak_mb:,.0f}"
    return f"{figures.format_map(result)} | {costs}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10_000, help="the large GeoTIFF's, in cells")
    side = parser.parse_args().side

    with tempfile.TemporaryDirectory() as name:
        small, large, pit = (Path(name, file) for file in ("small.tif", "large.tif", "pit.csv"))
        write_geotiff(small, 2400)
        write_geotiff(large, side)
        write_pit(pit, 60, 38, 2)
        foundation = FILES / "flat50.tif", "--design", FILES / "foundation.xml"
        clay, at = ("--soil", "firm-clay"), ("--at", f"{EAST},{NORTH},30")
        jobs = {
            "a house's foundation": (*foundation, *clay),
            "the same with no soil named": foundation,
            "a pit of 60 x 38 m, in rolling ground": (small, "--design", pit, *clay),
            f"one stand, on a GeoTIFF of {side:,} x {side:,}": (
                large,
                "--design",
                LEVEL,
                *at,
                *clay,
            ),
        }
        measure(*foundation, *clay, "--out", Path(name, "first"))
        print("| job | m3 in reach | removed | stands | digs | hours | seconds | CPU s | peak MB |")
        print("|---" + 8 * "|--:" + "|")
        for number, (job, arguments) in enumerate(jobs.items()):
            print(
                f"| {job} | {measure(*arguments, '--out', Path(name, str(number)))} |", flush=True
            )


if __name__ == "__main__":
    main()
