"""LAS and LAZ clouds, DXF drawings and LandXML's groups of points, as surfaces."""

import ezdxf
import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct

import earthdog
from earthdog.survey.formats import dxf, las

FOOT, US_FOOT = 0.3048, 1200 / 3937
SQUARE = np.array([(0, 0), (10, 0), (10, 20), (0, 20)])


def cut(survey, design=100, **options):
    return earthdog.volume(survey, design, **options)["cut_m3"]


def square(height):
    return np.column_stack([SQUARE, np.full(4, height)])


def cloud(files, points, classes=0, suffix=".las", crs=None, keys=None, withheld=False):
    header = laspy.LasHeader(version="1.4" if crs else "1.2", point_format=6 if crs else 1)
    header.scales, header.offsets = np.full(3, 0.001), points.min(axis=0)
    if crs:
        header.add_crs(pyproj.CRS(crs))
    if keys:
        header.vlrs.append(record := GeoKeyDirectoryVlr())
        record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
        record.geo_keys_header.number_of_keys = len(keys)
    data, path = laspy.LasData(header), files.path(suffix)
    data.x, data.y, data.z = points.T
    data.classification = np.broadcast_to(classes, len(points)).astype(np.uint8)
    data.withheld = np.broadcast_to(withheld, len(points)).astype(np.uint8)
    data.write(path)
    return path


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_only_the_ground_of_a_classified_cloud_counts(files, suffix, monkeypatch):
    monkeypatch.setattr(las, "CHUNK", 2)
    points = np.vstack([[(5, 5, 109), (5, 9, 107), (4, 4, 105)], square(101)])
    path = cloud(files, points, [1, 5, 2, 2, 2, 2, 2], suffix, withheld=np.arange(7) == 2)
    result = earthdog.volume(path, 100)
    assert (result["cut_m3"], result["warnings"]) == (pytest.approx(200), [])


def test_an_unclassified_cloud_is_read_without_its_noise_and_says_so(files):
    path = cloud(files, np.vstack([square(101), (5, 5, 160)]), [0, 0, 1, 1, 7])
    result = earthdog.volume(path, 100)
    assert result["cut_m3"] == pytest.approx(200)
    assert "no points classed as ground" in result["warnings"][0]


def test_a_large_cloud_is_thinned_in_chunks_and_spans_a_roof(files, cone, monkeypatch):
    monkeypatch.setattr(las, "CHUNK", 30_000)
    monkeypatch.setattr(las, "KEPT_POINTS", 8000)
    x, y = np.random.default_rng(0).uniform(-10, 10, (2, 200_000))
    classes = np.where(np.hypot(x + 4, y + 4) < 2, 6, 2)
    path = cloud(files, np.column_stack([x + 5e5, y + 6e6, cone(x, y)]), classes)
    assert len(earthdog.read_surface(path).shape.points) <= 8000
    result = earthdog.volume(path, 100)
    assert result["cut_m3"] == pytest.approx(2.5 * np.pi, rel=0.005)
    assert result["area_m2"] == pytest.approx(400, abs=80 * 0.25 / 2)
    assert "a point in each square of 0.25" in result["warnings"][0]


@pytest.mark.parametrize(
    ("stated", "units_m", "datum"),
    [
        ({"crs": "EPSG:2227+5703"}, (US_FOOT, 1), "1988"),
        ({"keys": {1024: 1, 3072: 2227, 4096: 5703, 4099: 9003}}, (US_FOOT, US_FOOT), "1988"),
        ({"keys": {1024: 1, 2048: 4269, 3072: 32767, 3076: 9002, 4099: 9001}}, (FOOT, 1), "None"),
    ],
)
def test_a_cloud_states_its_units_and_its_datum(files, stated, units_m, datum):
    surface = earthdog.read_surface(cloud(files, square(101), 2, **stated))
    assert (surface.plan_m, surface.height_m) == pytest.approx(units_m, rel=1e-9)
    assert str(surface.height_datum).endswith(datum)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_a_cloud_that_is_cut_short_or_too_large_is_refused(files, suffix, monkeypatch):
    path = cloud(files, np.random.default_rng(0).uniform(1, 9, (99, 3)), 2, suffix)
    for size in -28 * 3, -5, 100:
        (short := files.path(suffix)).write_bytes(path.read_bytes()[:size])
        with pytest.raises(earthdog.UserError, match="cut short"):
            cut(short)
    monkeypatch.setattr(las, "MAX_POINTS", 98)
    with pytest.raises(earthdog.UserError, match="over the limit of 98 points"):
        cut(path)


def drawing(files, draw, units=6, version="R2010"):
    document, path = ezdxf.new(version, units=units), files.path(".dxf")
    draw(document.modelspace())
    document.saveas(path)
    return path


def as_faces(model, height=101, layer="0"):
    corners = square(height)
    for face in corners[:3], corners[[0, 2, 3]], corners[:3]:
        model.add_3dface(face.tolist(), {"layer": layer})


def as_quad(model):
    model.add_3dface(square(101).tolist())


def as_polyface(model):
    model.add_polyface().append_face(square(101).tolist())


def as_polymesh(model):
    mesh = model.add_polymesh((2, 2))
    for place, corner in zip([(0, 0), (0, 1), (1, 1), (1, 0)], square(101).tolist(), strict=True):
        mesh.set_mesh_vertex(place, corner)


def as_mesh(model):
    with model.add_mesh().edit_data() as data:
        data.add_face(square(101).tolist())


def as_points(model):
    for corner in square(101).tolist():
        model.add_point(corner)


def as_block(model):
    as_faces(model.doc.blocks.new("pad"), 1)
    model.add_blockref("pad", (0, 0, 100))


@pytest.mark.parametrize(
    "draw", [as_faces, as_quad, as_polyface, as_polymesh, as_mesh, as_points, as_block]
)
def test_a_drawing_of_each_kind(files, draw):
    path = drawing(files, draw)
    assert cut(path) == pytest.approx(200)
    assert earthdog.read_surface(path).shape.box == (0, 0, 10, 20)


def test_a_drawing_states_its_units_unless_they_are_a_templates(files):
    assert cut(drawing(files, as_faces, 2)) == pytest.approx(200 * FOOT**3)
    for unitless in drawing(files, as_faces, 0), drawing(files, as_faces, 0, "R12"):
        assert "assumed" in earthdog.volume(unitless, 100)["units"]
    with pytest.raises(earthdog.UserError, match=r"0\.02 m across: give --units"):
        cut(path := drawing(files, as_faces, 4))
    assert cut(path, units="m") == pytest.approx(200)
    in_mm = drawing(files, lambda model: model.add_3dface((1000 * square(99)).tolist()), 4)
    result = earthdog.volume(files.tif(lambda x, y: 100, half=20), in_mm)
    assert result["cut_m3"] == pytest.approx(200)
    assert "20 m across" in result["warnings"][0]


def test_two_surfaces_in_a_drawing_are_told_apart_by_their_layers(files):
    def draw(model, hide=False):
        as_faces(model, 103, "Ground")
        as_faces(model, 101, "Pad")
        if hide:
            model.doc.layers.add("Pad").freeze()

    path = drawing(files, draw)
    with pytest.raises(earthdog.UserError, match=r'#Ground" or ".*#Pad"'):
        cut(path)
    with pytest.raises(earthdog.UserError, match="did you mean 'Ground'"):
        cut(f"{path}#grund")
    assert cut(f"{path}#ground", f"{path}#Pad") == pytest.approx(400)
    assert cut(drawing(files, lambda model: draw(model, hide=True))) == pytest.approx(600)


def test_a_bad_drawing_is_refused_with_its_cause(files, monkeypatch):
    def endless(model):
        model.doc.blocks.new("loop").add_blockref("loop", (0, 0))
        model.add_blockref("loop", (0, 0))

    good = drawing(files, as_faces)
    text = good.read_text()
    for path, cause in (
        (files.text(".dxf", text[: text.index("3DFACE") + 60]), "cut short"),
        (files.text(".dxf", text.replace("\n101.0\n", "\n1o1.0\n")), "not DXF"),
        (files.text(".dxf", "x,y,z\n"), "not DXF"),
        (drawing(files, lambda model: model.add_line((0, 0), (1, 1))), "no 3DFACE"),
        (drawing(files, endless), "nested"),
    ):
        with pytest.raises(earthdog.UserError, match=cause):
            cut(path)
    monkeypatch.setattr(dxf, "MAX_ENTITIES", 2)
    with pytest.raises(earthdog.UserError, match="limit of 2 entities"):
        cut(good)


def test_groups_of_points_in_landxml(files):
    points = "".join(
        f'<CgPoint name="{n}">{y} {x} 101</CgPoint>' for n, (x, y) in enumerate(SQUARE)
    )
    corner = "".join(f'<CgPoint pntRef="{n}"/>' for n in range(3))
    text = (
        '<LandXML xmlns="http://www.landxml.org/schema/LandXML-1.2"><Units><Imperial '
        f'linearUnit="foot"/></Units><CgPoints>{points}<CgPoint name="peg">90 90</CgPoint>'
        f'</CgPoints><CgPoints name="Corner">{corner}</CgPoints></LandXML>'
    )
    path = files.text(".xml", text)
    assert earthdog.read_surface(path).shape.box == (0, 0, 10, 20)
    assert [cut(path), cut(f"{path}#Corner")] == pytest.approx([200 * FOOT**3, 100 * FOOT**3])
    with pytest.raises(earthdog.UserError, match="'0 10 1o1' in a <CgPoint>"):
        cut(files.text(".xml", text.replace("0 10 101", "0 10 1o1")))
    path = files.text(
        ".xml",
        text.replace("</Land", '<CgPoints name="Far"><CgPoint pntRef="3"/></CgPoints></Land'),
    )
    with pytest.raises(earthdog.UserError, match=r'2 groups of points: name one, as ".*#Corner"'):
        cut(path)
    assert cut(f"{path}#Corner,Far") == pytest.approx(200 * FOOT**3)


def test_a_stray_face_does_not_replace_a_drawings_points(files):
    def draw(model):
        for x, y in np.ndindex(5, 5):
            model.add_point((5 * x, 5 * y, 101), {"layer": "Topo"})
        model.add_3dface([(0, 0, 101), (2, 0, 101), (2, 2, 101)], {"layer": "Slab"})
        model.add_polyline3d([(0, 0, 101), (9, 9, 101)], dxfattribs={"layer": "Topo"})

    with pytest.raises(earthdog.UserError, match=r'24 points beyond them.*#Slab" or ".*#Topo"'):
        cut(path := drawing(files, draw))
    result = earthdog.volume(f"{path}#Topo", 100)
    assert result["cut_m3"] == pytest.approx(400)
    assert "3D lines" in result["warnings"][0]


def test_two_heights_at_a_place_are_refused_and_far_points_are_named(files):
    text = "x,y,z\n" + "".join(f"{5 * x},{5 * y},101\n" for x, y in np.ndindex(5, 5))
    assert cut(files.text(".csv", text + "10,10,101.01\n")) == pytest.approx(400, abs=1)
    with pytest.raises(earthdog.UserError, match="98 in line 27 and 101 in line 14"):
        cut(files.text(".csv", text + "10,10,98\n"))
    stretched = earthdog.volume(
        files.text(".csv", text + "-300,0,101\n300,-300,101\n90,300,101\n"), 100
    )
    assert "3 of its points that lie far from the rest, such as line 27" in stretched["warnings"][0]
