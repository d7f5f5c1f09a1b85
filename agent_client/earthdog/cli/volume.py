"""`earthdog volume`."""

import earthdog
from earthdog.cli.flags import Json, Signed
from earthdog.cli.output import print_result, print_warnings


def volume(
    survey: str,
    /,
    *,
    design: Signed,
    boundary: str | None = None,
    units: str | None = None,
    columns: str | None = None,
    json: Json = False,
) -> None:
    """Measure the cut and the fill between a survey and a design.

    Parameters
    ----------
    survey
        The ground: a GeoTIFF, a grid as text, LandXML, DXF, LAS, LAZ or CSV points.
    design
        A level in the survey's units, or a file like the survey.
    boundary
        A GeoJSON or DXF outline in the survey's coordinates. Only the ground within it counts.
    units
        m, ft or us-ft, where a file does not state them.
    columns
        The order in a file of points with no header, such as PNEZD or XYZ.
    """
    result = earthdog.volume(survey, design, boundary=boundary, units=units, columns=columns)
    print_result({key: value for key, value in result.items() if json or key != "warnings"}, json)
    print_warnings(result["warnings"])
