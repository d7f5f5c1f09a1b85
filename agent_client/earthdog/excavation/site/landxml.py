"""LandXML TIN surfaces."""

from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import rasterio
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from rasterio.crs import CRS

from earthdog.excavation.site.surface import Surface
from earthdog.excavation.site.tin import Tin
from earthdog.excavation.site.units import alike, metres_in, units_of_crs
from earthdog_api.errors import UserError, unknown

MAX_BYTES = 300_000_000


@dataclass
class _Mesh:
    numbers: dict[str, int] = field(default_factory=dict)
    points: "array[float]" = field(default_factory=lambda: array("d"))
    faces: "array[int]" = field(default_factory=lambda: array("q"))

    def add_point(self, point: Element) -> None:
        northing, easting, height = map(float, (point.text or "").split())
        self.numbers[point.get("id", "").strip()] = len(self.points) // 3
        self.points.extend((easting, northing, height))

    def add_face(self, face: Element) -> None:
        if face.get("i", "").strip().lower() not in ("1", "true"):
            a, b, c, *fourth = (self.numbers[name] for name in (face.text or "").split())
            self.faces.extend((a, b, c, a, c, fourth[0]) if fourth else (a, b, c))


def read_landxml(path: Path, name: str = "") -> Surface:
    """`name` picks one of several surfaces."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of 300 MB: export one surface, or a GeoTIFF")
    try:
        meshes, about = _parse(path)
    except DefusedXmlException:
        raise UserError(f"{path} declares XML entities: export it without them") from None
    except (ParseError, LookupError, ValueError) as error:
        raise UserError(f"{path} is cut short or is not XML ({error}): export it again") from None
    if not meshes:
        raise UserError(f"{path} has no surface with visible faces: export one as a LandXML TIN")
    if name and name not in meshes:
        raise unknown("surface", name, meshes)
    if not name and len(meshes) > 1:
        choices = " or ".join(f'"{path}#{each}"' for each in meshes)
        raise UserError(f"{path} holds {len(meshes)} surfaces: name one, as {choices}")
    mesh = meshes[name or next(iter(meshes))]
    tin = Tin(np.reshape(mesh.points, (-1, 3)), np.reshape(mesh.faces, (-1, 3)))
    if not np.isfinite(tin.points).all():
        raise UserError(f"{path} has a point that is not a finite number: export it again")

    plan_m, height_m = (
        metres_in(about[key]) if key in about else None for key in ("linearUnit", "elevationUnit")
    )
    crs = _crs(about)
    crs_m = units_of_crs(crs, path)[0]
    # The numbers are in the declared unit, so a system in another unit does not describe them.
    if crs_m and plan_m and not alike(crs_m, plan_m):
        crs = None
    return Surface(path, tin, crs, plan_m or crs_m, height_m or plan_m)


def _parse(path: Path) -> tuple[dict[str, _Mesh], dict[str, str]]:
    """The surfaces by name, and the attributes of the units and the coordinate system."""
    meshes, mesh, about = dict[str, _Mesh](), _Mesh(), dict[str, str]()
    with path.open("rb") as file:
        for _, element in iterparse(file):
            tag = element.tag.rpartition("}")[2]
            if tag in ("P", "F"):
                try:
                    (mesh.add_point if tag == "P" else mesh.add_face)(element)
                except (KeyError, ValueError):
                    wanted = "northing, easting and height" if tag == "P" else "three points' ids"
                    raise UserError(
                        f"{path} has {(element.text or '')[:60]!r} in a <{tag}>: give {wanted}"
                    ) from None
            elif tag == "Surface":
                if mesh.faces:
                    name = element.get("name", "")
                    meshes[name if name and name not in meshes else str(len(meshes) + 1)] = mesh
                mesh = _Mesh()
            elif tag in ("Metric", "Imperial", "CoordinateSystem"):
                about |= element.attrib
            element.clear()
    return meshes, about


def _crs(about: dict[str, str]) -> Any:
    """None where the file names none, or one that PROJ does not know, such as a site's own."""
    try:
        with rasterio.Env():
            code = about.get("epsgCode")
            return CRS.from_epsg(int(code)) if code else CRS.from_wkt(about["ogcWktCode"])
    except (KeyError, ValueError):
        return None
