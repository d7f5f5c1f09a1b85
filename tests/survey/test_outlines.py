"""Boundaries and keep-outs, from GeoJSON and DXF."""

import json
import math

import ezdxf
import numpy as np
import pyproj
import pytest
import shapely
from shapely.geometry import mapping

import earthdog
from earthdog.survey.lattice import Box, Lattice
from earthdog.survey.outlines import Outline, read_boundary, read_keep_out
from earthdog.survey.site import open_site

UTM = 500_000, 4_100_000


@pytest.fixture
def site(files):
    return open_site(files.tif(lambda x, y: 101, cell=2, half=30), 100)


def geojson(files, *shapes, **members):
    features = [{"type": "Feature", "geometry": shape and mapping(shape)} for shape in shapes]
    document = {"type": "FeatureCollection", "features": features, **members}
    return files.text(".geojson", json.dumps(document), "utf-8-sig")


def saved(files, drawing):
    drawing.saveas(path := files.path(".dxf"))
    return path


def test_features_join_and_keep_their_holes(files, site):
    ring = shapely.box(0, 0, 10, 10) - shapely.box(2, 2, 4, 4)
    bow_tie = shapely.Polygon([(-9, 0, 5), (-5, 4, 5), (-5, 0, 5), (-9, 4, 5)])
    path = geojson(files, ring, None, shapely.box(8, 0, 12, 10), bow_tie)
    for read in read_boundary, read_keep_out:
        assert read(path, site).area.area == pytest.approx(120 - 4 + 8)


def test_bulges_circles_and_lines_that_meet_enclose_areas(files, site):
    model = (drawing := ezdxf.new()).modelspace()
    model.add_lwpolyline([(0, 0, 0), (10, 0, 1), (10, 10, 0), (0, 10, 0)], "xyb", close=True)
    model.add_circle((5, 5), 2, {"layer": "tree"})
    # Drawn from below, as mirrored entities are, so that it lies at x = -20.
    model.add_circle((20, 0), 1, {"extrusion": (0, 0, -1)})
    model.add_line((0, -20), (8.0002, -20))
    model.add_arc((4, -20), 4, 0, 180)
    model.add_text("boundary")
    path, filled = saved(files, drawing), 100 + (12.5 + 1 + 8) * math.pi
    boundary = read_boundary(path, site).area
    assert boundary.area == pytest.approx(filled - 4 * math.pi, rel=5e-4)
    assert boundary.contains(shapely.MultiPoint([(14, 5), (-20, 0)]))
    assert read_keep_out(path, site).area.area == pytest.approx(filled, rel=5e-4)
    assert read_boundary(f"{path}#Tree", site).area.area == pytest.approx(4 * math.pi, rel=1e-3)


def test_no_part_of_a_drawn_keep_out_is_dropped(files, site):
    model = (drawing := ezdxf.new()).modelspace()
    model.add_solid([(0, 0), (2, 0), (0, 2), (2, 2)])
    model.add_3dface([(5, 0, 0), (7, 0, 1), (7, 2, 1), (5, 2, 0)])
    model.add_mpolygon().paths.add_polyline_path([(10, 0), (12, 0), (12, 2), (10, 2)])
    assert read_keep_out(saved(files, drawing), site).area.area == pytest.approx(12)
    model.add_mline([(-20, 9), (-10, 9)], dxfattribs={"layer": "gas"})
    assert read_keep_out(saved(files, drawing), site).area.contains(shapely.Point(-15, 9))
    drawing.layers.add("gas").off()
    with pytest.raises(earthdog.UserError, match=r"hidden layers \(gas\)"):
        read_keep_out(path := saved(files, drawing), site)
    assert read_keep_out(f"{path}#0,gas", site).area.contains(shapely.Point(-15, 9))
    model.add_region({"layer": "shed"}).sab = b"ACIS"
    model[-1].sat = ["400 0 1 0"]
    with pytest.raises(earthdog.UserError, match="a REGION on layer shed"):
        read_keep_out(f"{saved(files, drawing)}#shed", site)


def test_a_layer_is_picked_from_geojson_and_from_no_grid(files, site):
    features = [
        {"type": "Feature", "geometry": mapping(shapely.box(0, 0, side, side)), "properties": about}
        for side, about in ((2, {"Layer": "Plot"}), (9, {"layer": "heaps"}), (8, None))
    ]
    path = files.text(".geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    assert read_boundary(f"{path}#plot", site).area.area == 4
    with pytest.raises(earthdog.UserError, match="did you mean 'heaps'"):
        read_boundary(f"{path}#heap", site)
    with pytest.raises(earthdog.UserError, match="leave out #2"):
        earthdog.volume(f"{site.survey.path}#2", 100)


def test_a_pipe_and_a_pole_keep_out_a_metre_around_them_but_bound_nothing(files):
    site = open_site(files.tif(lambda x, y: 101), 100, units="ft")
    path = geojson(files, shapely.LineString([(0, 0), (10 / 0.3048, 0)]), shapely.Point(0, 30))
    area_m2 = read_keep_out(path, site).area.area * 0.3048**2
    assert area_m2 == pytest.approx(20 + 2 * math.pi, rel=0.002)
    with pytest.raises(earthdog.UserError, match="encloses no area"):
        read_boundary(path, site)


@pytest.mark.parametrize(("crs", "warned"), [("EPSG:32611", False), ("EPSG:26911", True)])
def test_degrees_are_moved_into_a_stated_system(files, site, crs, warned):
    area = shapely.box(*UTM, UTM[0] + 8, UTM[1] + 5)
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    path = geojson(files, shapely.transform(area, to_degrees, interleaved=False))
    found = read_boundary(path, open_site(files.tif(lambda x, y: 1, UTM, crs=crs), 0))
    assert found.area.hausdorff_distance(area) < 1e-4
    assert bool(found.warnings) == warned
    with pytest.raises(earthdog.UserError, match=r"in degrees, and .* states no coordinate system"):
        read_boundary(path, site)


def test_a_named_system_is_moved_into_the_surveys(files):
    area = shapely.box(240_000, 4_100_000, 240_008, 4_100_005)
    site = open_site(files.tif(lambda x, y: 1, area.bounds[:2], crs="EPSG:32611"), 0)
    move = pyproj.Transformer.from_crs(32611, 32610, always_xy=True).transform
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32610"}}
    path = geojson(files, shapely.transform(area, move, interleaved=False), crs=crs)
    assert read_boundary(path, site).area.hausdorff_distance(area) < 1e-4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "Polygon", "coordinates": [[[0, 0], [9, 0]', "cut short"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], ["x", 0], [9, 9]]]}', "not valid GeoJSON"),
        ('{"type": "Point", "coordinates": [Infinity, 1]}', "not a finite number"),
        ("[1, 2]", "not valid GeoJSON"),
        ('{"type": "FeatureCollection", "features": []}', "no polygon, line or point"),
        ('{"type": "Point", "coordinates": [500, 0]}', "off the survey, at 500.0"),
    ],
)
def test_a_bad_outline_is_refused_with_its_cause(files, site, text, cause):
    with pytest.raises(earthdog.UserError, match=cause):
        read_keep_out(files.text(".geojson", text), site)


def test_a_mask_on_a_turned_lattice():
    lattice, area = Lattice.covering(Box(-5, -5, 5, 5), 0.3, 0.4), shapely.Point(1, 2).buffer(2)
    distances = shapely.distance(area, shapely.points(lattice.centres()))
    np.testing.assert_array_equal(Outline(area).mask(lattice), distances == 0)
    touched = Outline(area).mask(lattice, touching=True)
    assert touched[distances < 0.15].all()
    assert not touched[distances > 0.22].any()
