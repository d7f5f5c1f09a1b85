"""Reading LandXML: TIN surfaces and groups of points."""

import contextlib
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from lxml import etree
from pyproj import CRS
from pyproj.exceptions import CRSError

from earthdog.survey.coordinates import System, height_datum_named, system_of
from earthdog.survey.formats.meshing import from_faces, from_points
from earthdog.survey.surface import Surface
from earthdog.survey.units import metres_in
from earthdog_api.errors import UserError, unknown

MAX_BYTES = 300_000_000


@dataclass
class _Mesh:
    numbers: dict[str, int] = field(default_factory=dict)
    points: "array[float]" = field(default_factory=lambda: array("d"))
    faces: "array[int]" = field(default_factory=lambda: array("q"))

    def add_point(self, point: etree._Element) -> None:
        northing, easting, height = map(float, (point.text or "").split())
        self.numbers[point.get("id", "").strip()] = len(self.points) // 3
        self.points.extend((easting, northing, height))

    def name_of(self, point: int) -> str:
        return next(f"point {name}" for name, number in self.numbers.items() if number == point)

    def add_face(self, face: etree._Element) -> None:
        if face.get("i", "").strip().lower() not in ("1", "true"):
            a, b, c, *fourth = (self.numbers[name] for name in (face.text or "").split())
            self.faces.extend((a, b, c, a, c, fourth[0]) if fourth else (a, b, c))


@dataclass
class _Points:
    """CgPoints. A group holds its points itself, or refers to them by name."""

    texts: list[tuple[str, str]] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    groups: dict[str, list[int | str]] = field(default_factory=dict)

    def add(self, point: etree._Element) -> None:
        member: int | str = point.get("pntRef", "")
        if text := (point.text or "").strip():
            member = self.numbers[point.get("name", "")] = len(self.texts)
            self.texts.append((point.get("name", ""), text))
        for group in point.iterancestors("{*}CgPoints"):
            if name := group.get("name"):
                self.groups.setdefault(name, []).append(member)

    def surface(self, path: Path, group: str, system: System) -> Surface:
        names, points = [], []
        for number in self._chosen(path, group):
            name, text = self.texts[number]
            try:
                northing, easting, *height = map(float, text.split())
                # A point with no height marks a place, and says nothing of the ground.
                if height:
                    (elevation,) = height
                    points.append((easting, northing, elevation))
                    names.append(name)
            except ValueError:
                raise UserError(
                    f"{path} has {text[:60]!r} in a <CgPoint>: give northing, easting and height"
                ) from None
        return from_points(path, np.reshape(points, (-1, 3)), lambda n: f"point {names[n]}", system)

    def _chosen(self, path: Path, wanted: str) -> Sequence[int]:
        """Those of the groups that are named, with commas between, or else all."""
        names = [wanted] if wanted in self.groups else [n.strip() for n in wanted.split(",") if n]
        if names:
            return sorted(set().union(*(self._members(path, name) for name in names)))
        if len({self._members(path, name) for name in self.groups}) > 1:
            choices = ", ".join(f'"{path}#{each}"' for each in list(self.groups)[:10])
            raise UserError(
                f"{path} holds {len(self.groups)} groups of points: name one, as {choices}, "
                "or several with commas between them"
            )
        return range(len(self.texts))

    def _members(self, path: Path, group: str) -> frozenset[int]:
        try:
            return frozenset(
                self.numbers[m] if isinstance(m, str) else m for m in self.groups[group]
            )
        except KeyError as error:
            raise UserError(f"{path} lacks the point {error} of {group}: export it again") from None


def read_landxml(path: Path, name: str = "") -> Surface:
    """`name` picks one of several surfaces, or groups of points."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of 300 MB: export one surface, or a GeoTIFF")
    try:
        meshes, loose, about = _parse(path)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{path} is cut short or is not XML ({error.msg}): export it again"
        ) from None
    if not meshes and not loose.texts:
        raise UserError(
            f"{path} has no surface with visible faces, and no points: export a LandXML TIN"
        )
    if name and name not in meshes and name not in loose.groups:
        for each in {part.strip() for part in name.split(",")} - loose.groups.keys():
            raise unknown("surface or group of points", each, [*meshes, *loose.groups])
    if name not in meshes and (name or not meshes):
        return loose.surface(path, name, _system(path, about))
    if not name and len(meshes) > 1:
        choices = " or ".join(f'"{path}#{each}"' for each in meshes)
        raise UserError(f"{path} holds {len(meshes)} surfaces: name one, as {choices}")
    mesh = meshes[name or next(iter(meshes))]
    points, faces = np.reshape(mesh.points, (-1, 3)), np.reshape(mesh.faces, (-1, 3))
    return from_faces(path, points, faces, mesh.name_of, _system(path, about))


def _parse(path: Path) -> tuple[dict[str, _Mesh], _Points, dict[str, str]]:
    """The surfaces by name, the points, and the attributes of the units and the system."""
    meshes, mesh, loose, about = dict[str, _Mesh](), _Mesh(), _Points(), dict[str, str]()
    with path.open("rb") as file:
        # A surface's source points can be one text, longer than the parser's usual limit.
        events = etree.iterparse(file, resolve_entities=False, remove_comments=True, huge_tree=True)
        for count, (_, element) in enumerate(events):
            if not count and _declares_entities(element):
                raise UserError(f"{path} declares XML entities: export it without them")
            tag = str(element.tag).rpartition("}")[2]
            if tag in ("P", "F"):
                try:
                    (mesh.add_point if tag == "P" else mesh.add_face)(element)
                except (KeyError, ValueError):
                    wanted = "northing, easting and height" if tag == "P" else "three points' ids"
                    raise UserError(
                        f"{path} has {(element.text or '')[:60]!r} in a <{tag}>: give {wanted}"
                    ) from None
            elif tag == "CgPoint":
                loose.add(element)
            elif tag == "Surface":
                if mesh.faces:
                    name = element.get("name", "")
                    meshes[name if name and name not in meshes else str(len(meshes) + 1)] = mesh
                mesh = _Mesh()
            elif tag in ("Metric", "Imperial", "CoordinateSystem"):
                about.update(element.items())
            element.clear()
            if (parent := element.getparent()) is not None and parent[0] is not element:
                del parent[0]
    return meshes, loose, about


def _declares_entities(element: etree._Element) -> bool:
    declared = element.getroottree().docinfo.internalDTD
    return declared is not None and bool(declared.entities())


def _system(path: Path, about: dict[str, str]) -> System:
    plan_m, height_m = (
        metres_in(about[key]) if key in about else None for key in ("linearUnit", "elevationUnit")
    )
    system = system_of(_crs(about), path).declaring(plan_m, height_m or plan_m)
    names = filter(None, map(about.get, ("verticalDatum", "verticalCoordinateSystemName")))
    named = filter(None, (height_datum_named(name, path) for name in names))
    return system._replace(height_datum=system.height_datum or next(named, None))


def _crs(about: dict[str, str]) -> CRS | None:
    """None where the file names none, or one that PROJ does not know, such as a site's own."""
    with contextlib.suppress(KeyError, ValueError, CRSError):
        return CRS.from_epsg(int(about["epsgCode"]))
    with contextlib.suppress(KeyError, CRSError):
        return CRS.from_wkt(about["ogcWktCode"])
    return None
