"""What the machine measures, and the files that it writes."""

import csv
import datetime
import math
from pathlib import Path

import laspy
import numpy as np
import rasterio

CORNER = np.array([500_000, 4_100_000, 50])
"""The easting, northing and height of the simulator's origin."""
CELL_M = 0.1
STARTED = datetime.datetime(2027, 3, 1, 7, 30)
HEADER = [
    *("dig", "time", "easting", "northing", "height", "force_kn", "dump"),
    *("machine_easting", "machine_northing", "machine_height", "heading_deg", "scan"),
]
# Standard deviations. A bias is drawn once for each machine, and a shift once for each scan.
FORCE_GAIN_BIAS, FORCE_BIAS_KN, FORCE_NOISE, FORCE_NOISE_KN = 0.06, 1.0, 0.1, 1.5
TEETH_BIAS_M, TEETH_NOISE_M, POSE_NOISE_M = 0.01, 0.01, 0.015
SCAN_BIAS_M, SCAN_SHIFT_M, SCAN_NOISE_M = 0.02, 0.01, 0.02
"""That noise is at 5 m, and grows with the square of the range."""
# The shares that are lost.
LOST_FORCES, DIGS_WITH_NO_FORCE, LOST_POINTS, LOST_SCANS = 0.1, 0.1, 0.15, 0.1
SCANNER_M, RANGE_M = 3.5, (2.4, 8.5)


class Instruments:
    def __init__(self, folder, cells, rng):
        self.folder, self._cells, self._rng, self._scans = Path(folder), cells, rng.spawn(1)[0], 0
        biases = self._rng.normal(0, (FORCE_GAIN_BIAS, FORCE_BIAS_KN, TEETH_BIAS_M, SCAN_BIAS_M))
        self._gain, self._force_kn, self._teeth_m, self._scan_m = biases
        (self.folder / "scans").mkdir(parents=True)
        is_cut = cells["design_mm"] < cells["survey_mm"]
        self._write_grid("survey.tif", cells["survey_mm"])
        self._write_grid("design.tif", np.where(is_cut, cells["design_mm"], np.nan))
        self._append([HEADER])

    def from_site(self, points):
        return np.subtract(points, CORNER)

    def pose(self, stand):
        place = CORNER + self._rng.normal(stand[:3], POSE_NOISE_M)
        heading_deg = self._rng.normal(90 - math.degrees(stand.heading_rad), 0.3) % 360
        return *place.round(3).tolist(), round(heading_deg, 1)

    def scan(self, stand):
        """A point for each cell in sight, all around. What lies behind higher ground is hidden."""
        rng, reach = self._rng, round(RANGE_M[1] / CELL_M)
        steps = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1).T
        cells = steps + np.array(stand[:2]) // CELL_M
        away_m = (cells + 0.5) * CELL_M - stand[:2]
        range_m = np.hypot(*away_m.T)
        kept = (
            (range_m > RANGE_M[0]) & (range_m < RANGE_M[1]) & (rng.random(len(cells)) > LOST_POINTS)
        )
        kept &= ((cells >= 0) & (cells < self._cells.shape[::-1])).all(axis=1)
        away_m, range_m, eye_m = away_m[kept], range_m[kept], stand.height_m + SCANNER_M
        heights_m, seen = self._ground_m(stand[:2] + away_m), np.ones(len(away_m), bool)
        for share in np.linspace(0.6, 0.97, 12):
            ray_m = eye_m + share * (heights_m - eye_m)
            seen &= self._ground_m(stand[:2] + share * away_m) <= ray_m
        heights_m += rng.normal(self._scan_m, SCAN_SHIFT_M)
        heights_m += rng.normal(0, SCAN_NOISE_M * (range_m / 5) ** 2)
        places_m = stand[:2] + rng.normal(away_m, 0.015)

        cloud = laspy.create(point_format=0)
        cloud.header.offsets, cloud.header.scales = CORNER, np.full(3, 0.001)
        cloud.x, cloud.y, cloud.z = (CORNER + np.column_stack([places_m, heights_m])[seen]).T
        cloud.classification[:] = 2
        self._scans += 1
        cloud.write(path := self.folder / "scans" / f"{self._scans:04}.las")
        return path

    def log(self, number, stand, made, began_s, scan):
        """Adds a dig to digs.csv, and returns its points and forces as they were measured."""
        rng, count = self._rng, int(made["stations"])
        path = (
            CORNER + rng.normal(made["path_m"][: count + 2], TEETH_NOISE_M) + (0, 0, self._teeth_m)
        )
        forces_kn = np.pad(made["force_kn"][:count], 1) * rng.normal(
            1 + self._gain, FORCE_NOISE, len(path)
        )
        forces_kn += rng.normal(self._force_kn, FORCE_NOISE_KN, len(path))
        forces_kn[rng.random(len(path)) < LOST_FORCES + (rng.random() < DIGS_WITH_NO_FORCE)] = (
            np.nan
        )
        rows = [[*point, force_kn, ""] for point, force_kn in zip(path, forces_kn, strict=True)]
        # It does not know when it was waiting for a truck, nor how full its bucket is.
        seconds, working_s = float(made["seconds"]), float(made["seconds"] - made["waiting_s"])
        times_s = np.linspace(min(3, working_s / 2), working_s, len(rows))
        if made["fill_factor"]:
            rows.append([*(CORNER + np.append(made["dump_m"], stand.height_m + 2.7)), np.nan, 1])
            times_s = np.append((times_s[0] + times_s) / 2, seconds)
        name = scan.relative_to(self.folder) if scan and rng.random() > LOST_SCANS else ""
        pose = self.pose(stand)
        self._append(
            [number, _clock(began_s + time_s), *map(_figure, row[:4]), row[4], *pose, name]
            for time_s, row in zip(times_s, rows, strict=True)
        )
        return path, forces_kn

    def _ground_m(self, places_m):
        columns, rows = (places_m // CELL_M).astype(int).T
        return self._cells["top_mm"][rows, columns] / 1000

    def _append(self, rows):
        with (self.folder / "digs.csv").open("a", newline="") as file:
            csv.writer(file).writerows(rows)

    def _write_grid(self, name, heights_mm):
        rows, columns = heights_mm.shape
        corner = rasterio.Affine(CELL_M, 0, CORNER[0], 0, -CELL_M, CORNER[1] + rows * CELL_M)
        form = {"count": 1, "dtype": "float64", "nodata": np.nan, "transform": corner}
        with rasterio.open(self.folder / name, "w", "GTiff", columns, rows, **form) as file:
            file.write(CORNER[2] + heights_mm[::-1] / 1000, 1)


def _clock(seconds):
    return (STARTED + datetime.timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def _figure(value):
    return "" if math.isnan(value) else f"{value:.3f}"
