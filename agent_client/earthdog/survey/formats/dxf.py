"""Reading DXF drawings: faces and points as a surface, and lines as an outline."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
from ezdxf import filemanagement
from ezdxf.document import Drawing
from ezdxf.entities.dxfentity import DXFEntity
from ezdxf.entities.insert import Insert
from ezdxf.entities.mesh import Mesh
from ezdxf.entities.mline import MLine
from ezdxf.entities.point import Point
from ezdxf.entities.polyline import Polyface, Polyline, Polymesh
from ezdxf.entities.solid import Face3d
from ezdxf.lldxf.const import DXFError
from ezdxf.math import Vec3
from ezdxf.math.triangulation import mapbox_earcut_3d
from ezdxf.path import make_path
from ezdxf.render.mesh import MeshBuilder
from shapely.geometry.base import BaseGeometry

from earthdog.survey.formats.layers import chosen_layers
from earthdog.survey.formats.meshing import by_place, from_faces, from_points
from earthdog.survey.formats.prj import system_beside
from earthdog.survey.surface import Surface
from earthdog.survey.units import METRES
from earthdog_api.errors import UserError

MAX_BYTES = 100_000_000
MAX_ENTITIES = 1_000_000
INSUNITS = {1: "in", 2: "ft", 4: "mm", 5: "cm", 6: "m", 7: "km", 10: "yd", 14: "dm", 21: "us-ft"}
_TEMPLATE_UNITS = "in", "mm"
_MAX_NESTING = 20
_LINES = {"LINE", "LWPOLYLINE", "POLYLINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE"}
_FILLS = {"HATCH", "MPOLYGON", "SOLID", "TRACE"}
_OPAQUE = re.compile("REGION|3DSOLID|BODY|.*SURFACE|ACAD_PROXY_ENTITY|AECC.*")
"""Shapes that only their own program can read."""
_MANY_POINTS = 10

Layered = tuple[str, DXFEntity]


def read_dxf(path: Path, layers: str = "") -> Surface:
    """The faces, or if there are none the points. `layers` are names parted by commas."""
    drawing, entities, _ = _load(path, layers)
    unit, system = INSUNITS.get(drawing.units), system_beside(path)
    in_doubt = unit in _TEMPLATE_UNITS
    if unit and not (in_doubt and system.plan_m):
        system = system.declaring(METRES[unit], system.height_m or METRES[unit])
    else:
        in_doubt = False
    shots = [(layer, each.dxf.location.xyz) for layer, each in entities if isinstance(each, Point)]
    if faced := _faces(path, entities):
        corners = np.array([corner.xyz for _, face in faced for corner in face])
        points, numbers = np.unique(corners, axis=0, return_inverse=True)
        # Drawings often hold a face twice.
        faces = np.unique(np.sort(numbers.reshape(-1, 3), axis=1), axis=0)
        names = sorted({layer for layer, _ in faced})
        choices = " or ".join(f'"{path}#{name}"' for name in names[:10])
        fix = [f"name the layer of one surface, as {choices}"] if len(names) > 1 else []
        surface = from_faces(path, points, faces, by_place(points), system, *fix)
        extent = shapely.box(*surface.shape.box)
        beyond = [layer for layer, (x, y, _) in shots if not shapely.intersects_xy(extent, x, y)]
        if len(beyond) >= max(_MANY_POINTS, len(shots) / 2) and set(beyond) - set(names):
            raise UserError(
                f"{path} has faces, and {len(beyond):,} points beyond them: name the layer of the "
                f'surface, as {choices} or "{path}#{min(set(beyond) - set(names))}"'
            )
    elif shots:
        points, warnings = np.array([place for _, place in shots]), []
        if any(isinstance(each, Polyline) and each.is_3d_polyline for _, each in entities):
            warnings.append(
                f"the 3D lines in {path} are not read: to keep breaklines, export 3D faces"
            )
        surface = from_points(path, points, by_place(points), system, warnings)
    else:
        raise UserError(f"{path} has no 3DFACE, mesh or POINT: export the surface as 3D faces")
    return dataclasses.replace(surface, units_in_doubt=in_doubt)


def read_linework(path: Path, layers: str, tolerance: float, whole: bool) -> list[BaseGeometry]:
    """Points, lines and faces in plan. Curves become chords that stray by at most `tolerance`.

    With `whole`, nothing may be left out only because its layer is hidden.
    """
    _, entities, hidden = _load(path, layers)
    if whole and (names := sorted({n for n, each in hidden if any(_shapes(path, n, each, 1))})):
        raise UserError(
            f"{path} has shapes on hidden layers ({', '.join(names[:10])}): show them, or name "
            f'the layers that count, as "{path}#A,B"'
        )
    return [shape for layer, each in entities for shape in _shapes(path, layer, each, tolerance)]


def _shapes(path: Path, layer: str, entity: DXFEntity, tolerance: float) -> Iterator[BaseGeometry]:
    if _OPAQUE.fullmatch(kind := entity.dxftype()):
        raise UserError(
            f"{path} has a {kind} on layer {layer}, which cannot be read: explode it into lines, "
            f'or name the other layers, as "{path}#A,B"'
        )
    if isinstance(entity, Point):
        yield shapely.Point(entity.dxf.location.vec2)
    elif isinstance(entity, MLine):
        for part in entity.virtual_entities():
            yield from _shapes(path, layer, part, tolerance)
    elif isinstance(entity, Face3d | Mesh | Polyface | Polymesh):
        yield from (
            shapely.Polygon([c.vec2 for c in f]) for _, f in _faces(path, [(layer, entity)])
        )
    elif kind in _LINES | _FILLS:
        for line in make_path(entity, segments=16).sub_paths():
            places = [(x, y) for x, y, _ in line.flattening(tolerance)]
            if len(places) > 1:
                yield shapely.LineString([*places[:-1], places[0 if line.is_closed else -1]])


def _faces(path: Path, entities: list[Layered]) -> list[tuple[str, Sequence[Vec3]]]:
    try:
        return [(layer, face) for layer, entity in entities for face in _triangles(entity)]
    except (DXFError, IndexError):
        raise UserError(f"{path} has a mesh that lacks some points: export it again") from None


def _load(path: Path, layers: str) -> tuple[Drawing, list[Layered], list[Layered]]:
    """The model's entities on the named layers; or else those that are shown, and the others."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of 100 MB: export only the layers needed")
    try:
        drawing, entities = filemanagement.readfile(path), list[Layered]()
        for entity in _exploded(path, drawing.modelspace(), "0", 0):
            entities.append(entity)
            if len(entities) > MAX_ENTITIES:
                raise UserError(f"{path} is over the limit of {MAX_ENTITIES:,} entities: crop it")
    except (DXFError, OSError, StopIteration, ValueError, IndexError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = f" ({str(error).strip()[:80]})" if isinstance(error, DXFError) else ""
        raise UserError(f"{path} is cut short or is not DXF{cause}: export it again") from None
    present = {layer for layer, _ in entities}
    if layers:
        wanted = chosen_layers(layers, present)
    else:
        hidden = (each for each in drawing.layers if each.is_off() or each.is_frozen())
        wanted = set(map(str.lower, present)) - {each.dxf.name.lower() for each in hidden}
    others = [] if layers else [each for each in entities if each[0].lower() not in wanted]
    return drawing, [each for each in entities if each[0].lower() in wanted], others


def _exploded(
    path: Path, entities: Iterable[DXFEntity], outer: str, depth: int
) -> Iterator[Layered]:
    """With each block's entities where it is inserted. Those on layer 0 take the insert's."""
    if depth > _MAX_NESTING:
        raise UserError(f"{path} has blocks nested over {_MAX_NESTING} deep: explode them")
    for entity in entities:
        own = entity.dxf.layer if entity.dxf.is_supported("layer") else "0"
        layer = outer if own == "0" else own
        yield layer, entity
        if isinstance(entity, Insert):
            for insert in entity.multi_insert() if entity.mcount > 1 else [entity]:
                yield layer, insert
                yield from _exploded(path, insert.virtual_entities(), layer, depth + 1)


def _triangles(entity: DXFEntity) -> Iterator[Sequence[Vec3]]:
    if isinstance(entity, Face3d):
        faces: Iterable[list[Vec3]] = [entity.wcs_vertices()]
    elif isinstance(entity, Mesh):
        faces = MeshBuilder.from_mesh(entity).faces_as_vertices()
    elif isinstance(entity, Polyface | Polymesh):
        faces = MeshBuilder.from_polyface(entity).faces_as_vertices()
    else:
        return
    for face in faces:
        corners = list(dict.fromkeys(face))
        if len(corners) == 3:
            yield corners
        elif len(corners) > 3:
            yield from mapbox_earcut_3d(corners)
