"""Writes a made-up survey and a trench's design into this folder, to try `earthdog plan` on."""

from pathlib import Path

import numpy as np

EAST, NORTH = 500_000, 4_100_000

# The survey: rising ground with a heap on it, and a puddle that gave no points.
x, y = np.mgrid[-12:12.1:0.25, -6:14.1:0.25].reshape(2, -1)
z = 52 + 0.02 * y + 0.9 * np.exp(-((x - 1.5) ** 2 + (y - 5) ** 2) / 3)
points = np.column_stack([EAST + x, NORTH + y, z])[np.hypot(x + 2.6, y - 6) > 0.9]
with Path("survey.csv").open("x") as file:
    np.savetxt(file, points, "%.3f", ",", header="Easting,Northing,Elevation", comments="")

# The design: a trench that runs east, as (north, height) across it.
SECTION = [(2.6, 52.05), (4.1, 50.9), (6.1, 50.9), (7.6, 52.15)]
corners = [(NORTH + north, EAST + east, height) for north, height in SECTION for east in (-10, 10)]
vertices = "".join(f'<P id="{n}">{c[0]} {c[1]} {c[2]}</P>\n' for n, c in enumerate(corners, 1))
faces = "".join(f"<F>{n} {n + 1} {n + 2}</F>\n" for n in range(1, len(corners) - 1))
with Path("design.xml").open("x") as file:
    file.write(f"""<?xml version="1.0" encoding="UTF-8"?>
<LandXML xmlns="http://www.landxml.org/schema/LandXML-1.2" version="1.2">
<Units><Metric linearUnit="meter"/></Units>
<Surfaces><Surface name="Trench"><Definition surfType="TIN">
<Pnts>
{vertices}</Pnts>
<Faces>
{faces}</Faces>
</Definition></Surface></Surfaces>
</LandXML>
""")

print(f"earthdog plan survey.csv --design design.xml --at {EAST},{NORTH},0 --out runs/trench")
