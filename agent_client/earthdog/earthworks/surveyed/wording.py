"""A plan's figures in words, for the command and for the page."""

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING

from earthdog.earthworks.planning.causes import Cause

if TYPE_CHECKING:
    from earthdog.earthworks.surveyed.results import Figures, Plan


def summary(result: "Plan") -> Iterator[tuple[str, str]]:
    """Named lines. One with no name goes on from the one before."""

    def line(text: str) -> str:
        return text.format_map(result)

    is_part = result["reachable_m3"] < 0.98 * result["cut_m3"]
    yield "cut", line("{cut_m3:,.1f} m3" + is_part * ", of which {reachable_m3:,.1f} is in reach")
    yield "fill", line("{fill_m3:,.1f} m3, not placed" if result["fill_m3"] >= 0.05 else "none")
    least, most = map(_hours, result["hours_range"])
    spread = f", and {least} to {most} over the soils below" if len(result["soils"]) > 1 else ""
    yield "hours", f"{_hours(result['hours'])} in {result['soil']}{spread}"
    trucks = "with truck exchanges and " if result["truck_loads"] else ""
    yield "", f"(machine hours, {trucks}without breaks)"
    if result["pace"] != 1:
        yield "", line("(at {pace:.2f} times the simulated machine's time for each dig)")
    yield "work", f"{_count(result['digs'], 'dig')} from {_count(result['stands'], 'stand')}"
    bank_m3 = result["removed_m3"] + result["overcut_m3"]
    loads = f", {_count(result['truck_loads'], 'truck load')}" if result["truck_loads"] else ""
    yield (
        "spoil",
        f"{bank_m3:,.1f} m3 bank, " + line("{loose_m3:,.1f} m3 loose, {tonnes:,.0f} t") + loads,
    )
    yield (
        "finish",
        line("{on_grade:.1%} within 5 cm of the design, {overcut_m3:,.1f} m3 of overcut"),
    )
    left = [
        f"{m3:,.1f} m3 {Cause[k].words}" for k, m3 in result["left_by_cause"].items() if m3 >= 0.05
    ]
    for number, cause in enumerate(left or ["nothing"]):
        yield "" if number else "left", cause
    yield "units", result["units"]


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _rounded(value: float, places: int = 1) -> Decimal:
    return round(Decimal(value), places)


def _hours(hours: float) -> Decimal:
    return _rounded(hours, 2 if hours < 1 else 1)


def soil_row(soil: str, own: "Figures") -> dict[str, object]:
    return {
        "soil": soil,
        "hours": _hours(own["hours"]),
        "stands": own["stands"],
        "digs": own["digs"],
        "tonnes": round(own["tonnes"]),
        "truck loads": own["truck_loads"],
        "% on grade": _rounded(100 * own["on_grade"]),
        "overcut m3": _rounded(own["overcut_m3"]),
        "left m3": _rounded(own["left_m3"]),
    }
