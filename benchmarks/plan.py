"""`earthdog plan` from start to finish, as a user runs it, on a large GeoTIFF and on other files.

Memory is the peak of the sum over the command and its private server. The last row is for scale:
rasterio reading the same GeoTIFF whole, and numpy summing the cut.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import rasterio

EAST, NORTH, LEVEL, CELL_M = 500_000, 4_100_000, 50, 0.05

WHOLE_READ = f"""
import json, sys, numpy, rasterio
heights = rasterio.open(sys.argv[1]).read(1)
cut = numpy.maximum(heights - {LEVEL}, 0).sum(dtype=float) * {CELL_M}**2
print(json.dumps(dict(cut_m3=cut)))
"""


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


def measure(name, *arguments):
    began, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
        seconds, result = time.perf_counter() - began, json.load(process.stdout)
    figures = f"{result['cut_m3']:,.0f} | {result.get('digs', '-')}"
    print(f"| {name} | {seconds:.1f} | {peak / 1e6:,.0f} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10_000, help="the large GeoTIFF's, in cells")
    parser.add_argument("--points", type=int, default=200_000)
    options = parser.parse_args()
    side, rng = options.side, np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as name:
        small, large, points, design = (
            Path(name, file) for file in ("small.tif", "large.tif", "points.csv", "design.csv")
        )
        write_geotiff(small, 500)
        write_geotiff(large, side)
        x, y = rng.uniform(-50, 50, (2, options.points))
        write_points(points, x, y, ground(x, y, rng))
        x, y = side * CELL_M * np.array([(-1, -1, 1, 1), (-1, 1, -1, 1)])
        write_points(design, x, y, np.full(4, LEVEL))

        print("| job | seconds | peak MB | cut m3 | digs |\n|---|--:|--:|--:|--:|")
        jobs = {
            "500 x 500 GeoTIFF, level design": (small, LEVEL),
            f"{side:,} x {side:,} GeoTIFF, level design": (large, LEVEL),
            f"{side:,} x {side:,} GeoTIFF, TIN design over all of it": (large, design),
            f"{options.points:,} CSV points, level design": (points, LEVEL),
        }
        for number, (job, (survey, target)) in enumerate(jobs.items()):
            flags = ["--design", target, "--at", f"{EAST},{NORTH},30", "--json"]
            measure(job, "-m", "earthdog", "plan", survey, *flags, "--out", Path(name, str(number)))
        measure("rasterio and numpy: the large GeoTIFF's cut alone", "-c", WHOLE_READ, large)


if __name__ == "__main__":
    main()
