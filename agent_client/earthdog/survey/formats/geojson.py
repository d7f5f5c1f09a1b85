"""Reading GeoJSON's geometries, in the survey's coordinates."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from earthdog.survey.coordinates import ACCURACY_M, plan_system
from earthdog.survey.formats.layers import chosen_layers
from earthdog.survey.lattice import Box
from earthdog.survey.surface import Surface
from earthdog_api.errors import UserError

MAX_BYTES = 50_000_000
_DEGREES = "OGC:CRS84"
_SITE_DEGREES = 0.1
"""No site is larger than this in degrees, and no outline smaller in metres or feet."""


def read_shapes(path: Path, layers: str, survey: Surface) -> tuple[list[BaseGeometry], list[str]]:
    """The geometries in the survey's coordinates, and any warning.

    `layers`, with commas between them, pick features by their property `layer`.
    """
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of 50 MB: export only the site's features")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is cut short or is not JSON ({error}): export it again") from None
    try:
        with np.errstate(invalid="ignore"):
            found = [(layer, each) for layer, each in _geometries(document) if not each.is_empty]
        name = (document.get("crs") or {}).get("properties", {}).get("name")
        named = plan_system(CRS.from_user_input(name)) if name else None
    except CRSError:
        raise UserError(f"{path} names an unknown coordinate system: export it again") from None
    except (AttributeError, LookupError, TypeError, ValueError, ShapelyError) as error:
        raise UserError(f"{path} is not valid GeoJSON ({error}): export it again") from None
    wanted = chosen_layers(layers, (layer for layer, _ in found)) if layers else None
    if not (shapes := [each for layer, each in found if not wanted or layer.lower() in wanted]):
        return [], []
    # Programs name degrees by default, whatever the numbers are.
    if named is None or named.is_geographic:
        box = Box.around(shapely.get_coordinates(shapes))
        named = (named or CRS(_DEGREES)) if _in_degrees(box, survey.shape.box) else None
    own = plan_system(survey.crs) if survey.crs else None
    if named and own and own.is_projected and not named.is_engineering and not named.equals(own):
        return _moved(path, shapes, named, own)
    if named and named.is_geographic:
        raise UserError(
            f"{path} has coordinates in degrees, and {survey.path} states no coordinate system: "
            "export it in the survey's coordinates"
        )
    return shapes, []


def _geometries(node: Any) -> Iterator[tuple[str, BaseGeometry]]:
    if node["type"] == "FeatureCollection":
        for feature in node["features"]:
            yield from _geometries(feature)
    elif geometry := node["geometry"] if node["type"] == "Feature" else node:
        properties = {key.lower(): value for key, value in (node.get("properties") or {}).items()}
        yield str(properties.get("layer", "")), shape(geometry)


def _in_degrees(box: Box, survey: Box) -> bool:
    """A site's own grid has small numbers too, but they lie on its survey."""
    if max(-box.left, box.right) > 180 or max(-box.bottom, box.top) > 90:
        return False
    on_survey = shapely.box(*survey).intersects(shapely.MultiPoint(box.corners).envelope)
    return max(box.size) < _SITE_DEGREES and (max(box.size) > 0 or not on_survey)


def _moved(
    path: Path, shapes: list[BaseGeometry], source: CRS, target: CRS
) -> tuple[list[BaseGeometry], list[str]]:
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        transformer = Transformer.from_crs(source, target, always_xy=True, allow_ballpark=False)
        move = functools.partial(transformer.transform, errcheck=True)
        moved = shapely.transform(shapes, lambda xy: np.column_stack(move(xy[:, 0], xy[:, 1])))
        accuracy_m = transformer.get_last_used_operation().accuracy
    except ProjError:
        raise UserError(
            f"{path} is in {source.name}, and no installed transformation takes it to the "
            f"survey's {target.name}: export it in the survey's coordinates"
        ) from None
    if 0 <= accuracy_m <= ACCURACY_M:
        return list(moved), []
    off = f"{accuracy_m:g} m" if accuracy_m > 0 else "metres"
    return list(moved), [
        f"{path} is moved from {source.name} to {target.name}, which may put it {off} off: "
        "for an exact place, export it in the survey's coordinates"
    ]
