"""What an engineer hands to a foreman, from the files of a plan."""

import csv
import io
import json
import re
from pathlib import Path

from PIL import Image, ImageOps

from earthdog.earthworks.surveyed.wording import soil_row, summary
from earthdog.results.exhibits import Table
from earthdog.survey.units import Units
from earthdog.viewer.scenes import Handout, Total
from earthdog_api.errors import UserError

LIMITS = (
    "This plan is an estimate, from a soil model that has not been calibrated against a real "
    "machine. It does not replace a ground investigation, or an engineer's design of the "
    "temporary works."
)
_FIGURE = re.compile(r"([\d,.]+%?(?: m³)?|none|nothing|)[ ,]*(.*)")


def handout_of(plan: Path, units: Units) -> Handout:
    try:
        result = json.loads((plan / "plan.json").read_bytes())
        with (plan / "stands.csv").open(encoding="utf-8", newline="") as file:
            stands = list(map(_stand, csv.DictReader(file)))
        lines = [(name, _cubed(text)) for name, text in summary(result)]
        site_map = _trimmed(plan / "site-map.png")
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(
            "The totals and the stands are left out, since plan.json, stands.csv or site-map.png "
            "is missing or was edited."
        ) from None
    totals: list[Total] = []
    for name, text in lines:
        if name:
            figure, rest = _FIGURE.findall(text)[0]
            totals.append(Total(name, figure, [rest]))
        else:
            totals[-1].lines.append(text)
    rows = [soil_row(name, own) for name, own in result["soils"].items()]
    soils = [{k.replace("m3", "m³"): str(v) for k, v in row.items()} for row in rows]
    about_stands = (
        f"Places are in {units}, and headings in degrees clockwise from grid north. The spoil's "
        "place is that of the truck or the heap which takes most of it."
    )
    about_soils = f"Everything else on this page is for {result['soil']}."
    return Handout(
        totals,
        [warning[0].upper() + _cubed(warning[1:]) for warning in result["warnings"]],
        site_map,
        Table("The stands in order", about_stands, stands) if stands else None,
        Table("The job in other soils", about_soils, soils) if soils[1:] else None,
        LIMITS,
    )


def _cubed(text: str) -> str:
    """Only after a number, since the text may hold a soil's name."""
    return re.sub(r"(?<=\d) m3\b", " m³", text)


def _trimmed(picture: Path) -> bytes:
    """Less its white margins, for which a phone has no room."""
    with Image.open(picture) as image, io.BytesIO() as png:
        image.crop(ImageOps.invert(image.convert("L")).getbbox()).save(png, "png", compress_level=3)
        return png.getvalue()


def _stand(row: dict[str, str]) -> dict[str, str]:
    def number(column: str, places: int) -> str:
        return f"{float(row[column]):.{places}f}"

    return {
        "stand": row["stand"],
        **{axis: number(axis, 2) for axis in ("easting", "northing", "height")},
        "heading": f"{round(float(row['heading_deg'])) % 360}°",
        "digs": row["digs"],
        "cut m³": number("volume_m3", 1),
        "minutes": f"{float(row['seconds']) / 60:.0f}",
        **{f"spoil {axis}": number(f"spoil_{axis}", 1) for axis in ("easting", "northing")},
    }
