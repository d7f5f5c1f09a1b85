"""What a coordinate system says of a file's numbers, and how two systems meet."""

import contextlib
import functools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyproj
from pyproj import CRS, Transformer
from pyproj.aoi import AreaOfInterest
from pyproj.enums import PJType
from pyproj.exceptions import CRSError, ProjError

from earthdog.survey.lattice import Floats
from earthdog.survey.surface import Surface
from earthdog.survey.units import alike, find_unit, in_degrees
from earthdog_api.errors import UserError

ACCURACY_M = 0.05
"""A design is moved between systems only by a transformation that states at least this accuracy."""
_ELLIPSOID = "the ellipsoid"


class System(NamedTuple):
    """The fields of `Surface` that a file may state."""

    crs: CRS | None = None
    plan_m: float | None = None
    height_m: float | None = None
    height_datum: str | None = None

    def declaring(self, plan_m: float | None, height_m: float | None) -> "System":
        """The numbers are in the declared units, so a system in others does not describe them."""
        crs = None if plan_m and self.plan_m and not alike(plan_m, self.plan_m) else self.crs
        return System(crs, plan_m or self.plan_m, height_m or self.height_m, self.height_datum)


def system_of(crs: CRS | None, path: Path) -> System:
    if crs is None:
        return System()
    plan = _parts(crs)[0]
    if plan.is_geographic:
        raise in_degrees(path)
    method = plan.coordinate_operation.method_name if plan.coordinate_operation else ""
    if method.startswith(("Mercator", "Popular Visualisation")):
        raise UserError(
            f"{path} is in Mercator, whose lengths are not true: export it in its UTM zone"
        )
    plan_m, height_m, datum = None, None, None
    for part in _parts(crs):
        for axis in part.axis_info:
            # GDAL calls a missing unit "unknown", and gives it the size of a metre.
            missing = axis.unit_name == "unknown" and axis.unit_conversion_factor == 1
            unit_m = None if missing else axis.unit_conversion_factor
            if axis.direction == "down":
                raise UserError(f"{path} holds depths ({part.name}): export it as heights")
            if axis.direction == "up":
                height_m, datum = unit_m, _height_datum(part)
            else:
                plan_m = unit_m
    return System(None if plan.is_vertical else crs, plan_m, height_m, datum)


def system_named(name: str, path: Path) -> System:
    """From such as `NAD83 / Texas Central (ftUS) + NAVD88 height`, or a site's own `Pit (ft)`."""
    plan_name, _, height_name = name.partition(" + ")
    plan, height = (_registered(part, path) for part in (plan_name, height_name))
    return System(
        plan.crs,
        plan.plan_m or _unit_ending(plan_name),
        height.height_m or _unit_ending(height_name),
        height.height_datum,
    )


def height_datum_named(name: str, path: Path) -> str | None:
    """From such as `NAVD 88` or `N2000`. None if the EPSG register has no such name."""
    names = name, f"{name} height", f"{name} height (ftUS)"
    found = next(filter(None, (_registered(each, path).height_datum for each in names)), None)
    return found or _height_datums().get(_key(name))


def check_height_datums(survey: Surface, design: Surface) -> None:
    one, other = survey.height_datum, design.height_datum
    if one and other and _key(one) != _key(other):
        raise UserError(
            f"{survey.path} has heights above {one}, and {design.path} above {other}: "
            "export both on one height datum"
        )


def map_between(survey: Surface, design: Surface, near: tuple[float, float]) -> Floats | None:
    """The affine map from the survey's system to the design's about a point, if they differ."""
    if survey.crs is None or design.crs is None:
        return None
    source, target = plan_system(survey.crs), plan_system(design.crs)
    if not (source.is_projected and target.is_projected) or source.equals(target):
        return None
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    box, step = survey.shape.box, 100
    x, y = np.clip(near, box[:2], box[2:])
    degrees = pyproj.Proj(source)(x, y, inverse=True)
    if not np.isfinite(degrees).all():
        raise UserError(f"{survey.path} lies outside the coordinate system that it names: check it")
    # Older versions of PROJ find nothing for an area that is only a point.
    area = AreaOfInterest(*np.subtract(degrees, 1e-6), *np.add(degrees, 1e-6))
    try:
        transformer = Transformer.from_crs(
            source,
            target,
            always_xy=True,
            area_of_interest=area,  # type: ignore[arg-type]
            accuracy=ACCURACY_M,
            allow_ballpark=False,
        )
        moved = np.array(transformer.transform([x + step, x, x], [y, y + step, y], errcheck=True))
    except ProjError:
        raise UserError(
            f"{survey.path} is in {_title(source)} and {design.path} in {_title(target)}, and no "
            f"installed transformation between them is good to {ACCURACY_M * 100:g} cm there: "
            "export both in one system"
        ) from None
    matrix = np.eye(3)
    matrix[:2, :2] = (moved[:, :2] - moved[:, 2:]) / step
    matrix[:2, 2] = moved[:, 2] - matrix[:2, :2] @ (x, y)
    return matrix


def plan_system(crs: CRS) -> CRS:
    """The system of the eastings and northings alone."""
    return _parts(crs)[0].to_2d()


def _parts(crs: CRS) -> list[CRS]:
    """The plan's system, then any for heights, without the datum shifts that old files attach."""
    if crs.is_bound and crs.source_crs:
        return _parts(crs.source_crs)
    return [part for each in crs.sub_crs_list for part in _parts(each)] or [_as_registered(crs)]


def _as_registered(crs: CRS) -> CRS:
    """GDAL's edition of the EPSG register may give a code another datum than pyproj's does."""
    stated = crs.to_json_dict().get("id", {})
    with contextlib.suppress(KeyError, CRSError):
        known = CRS.from_authority(stated["authority"], stated["code"])
        sizes = [each.axis_info[0].unit_conversion_factor for each in (known, crs)]
        if known.coordinate_operation == crs.coordinate_operation and alike(*sizes):
            return known
    return crs


def _height_datum(crs: CRS) -> str | None:
    name = (crs.datum or crs).name
    if not crs.is_vertical:
        return _ELLIPSOID
    return None if name.lower().startswith(("unknown", "unnamed")) else name


def _title(crs: CRS) -> str:
    code = crs.to_epsg()
    return f"{crs.name} (EPSG:{code})" if code else crs.name


def _unit_ending(name: str) -> float | None:
    ending = re.search(r"\(([^()]*)\)\s*$", name)
    return find_unit(ending[1]) if ending else None


def _registered(name: str, path: Path) -> System:
    """By its whole name or its code. PROJ's own search takes any system with a similar name."""
    code = _codes().get(_key(name))
    return system_of(CRS.from_epsg(code) if code else None, path)


@functools.cache
def _codes() -> dict[str, str]:
    kinds = [PJType.PROJECTED_CRS, PJType.VERTICAL_CRS]
    found = pyproj.database.query_crs_info("EPSG", kinds)
    return {_key(name): each.code for each in found for name in (each.name, f"EPSG:{each.code}")}


@functools.cache
def _height_datums() -> dict[str, str]:
    """By their full names."""
    found = pyproj.database.query_crs_info("EPSG", PJType.VERTICAL_CRS)
    names = filter(None, (_height_datum(CRS.from_epsg(each.code)) for each in found))
    return {_key(name): name for name in (*names, _ELLIPSOID)}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
