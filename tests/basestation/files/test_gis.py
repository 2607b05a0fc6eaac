"""GeoPackages, shapefiles and GPX, which GDAL reads."""

import shutil
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
import shapely
from pyogrio import raw
from pyproj import Transformer

from earbit.errors import InputError
from earbit.files.boundary import read_boundary
from earbit.files.hints import PositionHints
from earbit.files.maps import reading
from earbit.files.positions import read_positions
from support.files import file as file

IDS = ["007", "3261E8", "Bäck"]
LAT, LON = np.array([51.5, 51.501, 51.5005]), np.array([-1.4, -1.4002, -1.402])


def corners(crs):
    return np.column_stack(Transformer.from_crs(4326, crs, always_xy=True).transform(LON, LAT))


def save(path, shapes, crs, fields, **options):
    columns = [np.array(values) for values in fields.values()]
    kind = shapes[0].geom_type
    raw.write(
        path, shapely.to_wkb(shapes), columns, [*fields], geometry_type=kind, crs=crs, **options
    )
    return path


def motes(path, crs="EPSG:4326", **options):
    """With the empty `id` column that QGIS gives a new layer."""
    fields = {"id": [np.nan] * 3, "Name": np.array(IDS, dtype=object)}
    return save(path, shapely.points(corners(crs)), crs, fields, **options)


def assert_in_place(points):
    np.testing.assert_allclose(points.frame.to_latlon(*points.xy.T), [LAT, LON], atol=1e-7)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4258", "EPSG:27700", "EPSG:3857"])
@pytest.mark.parametrize("ending", ["gpkg", "shp", "zip"])
def test_the_file_s_coordinate_system_places_the_motes(tmp_path, ending, crs):
    (folder := tmp_path / "survey").mkdir()
    path = motes(folder / f"Motes.{ending.replace('zip', 'shp')}", crs)
    if ending == "zip":
        (folder / "._Motes.shp").write_text("from macOS")
        path = shutil.make_archive(tmp_path / "a!b", "zip", tmp_path, "survey")
    positions = read_positions(path)
    assert positions.ids == IDS
    assert_in_place(positions)


def test_each_reader_finds_its_layer(tmp_path):
    path = motes(tmp_path / "site.gpkg", layer="motes")
    save(path, [shapely.Polygon(corners(27700))], "EPSG:27700", {}, layer="plot")
    assert read_positions(path).ids == IDS
    motes(path, layer="nests")
    with pytest.raises(InputError, match="layers 'motes', 'nests' have points; name one"):
        read_positions(path)
    assert read_positions(path, PositionHints(sheet="nests")).ids == IDS
    assert_in_place(read_boundary(path, PositionHints(sheet="nests")))


def test_a_primary_key_may_be_the_id(tmp_path):
    points = shapely.points(corners(4326))
    path = save(tmp_path / "a.gpkg", points, "EPSG:4326", {"id": [4, 5, 9]}, FID="id")
    assert read_positions(path).ids == ["4", "5", "9"]


def test_edits_in_an_open_geopackage_count(tmp_path):
    path = motes(tmp_path / "a.gpkg", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; UPDATE a SET Name = 'm' || fid")
        assert read_positions(path).ids == ["m1", "m2", "m3"]


def test_a_shapefile_s_faulty_parts_are_named(tmp_path):
    path = motes(tmp_path / "a.shp", "EPSG:27700")
    prj = path.with_suffix(".prj")
    prj.write_bytes(prj.read_bytes().replace(b"British", b"Br\xeftish"))
    with pytest.raises(InputError, match="coordinate system is not UTF-8"):
        read_positions(path)
    prj.unlink()
    with pytest.raises(InputError, match="--coordinates metres"):
        read_positions(path)
    assert_in_place(read_positions(path, PositionHints(crs="EPSG:27700")))
    path.with_suffix(".shx").unlink()
    with pytest.raises(InputError, match=r"\.shx file is missing"):
        read_positions(path)


def test_a_route_gives_motes_and_a_track_s_segments_are_joined(file):
    places = [f'lat="{lat}" lon="{lon}"' for lat, lon in zip(LAT, LON, strict=True)]
    stops = "".join(
        f"<rtept {p}><name>{i}</name></rtept>" for p, i in zip(places, IDS, strict=True)
    )
    assert read_positions(file(f"<gpx><rte>{stops}</rte></gpx>")).ids == IDS
    walk = "".join(f"<trkseg><trkpt {place}/></trkseg>" for place in places)
    assert_in_place(read_boundary(file(f"<gpx><trk>{walk}</trk></gpx>")))


@pytest.mark.parametrize("place", ['lat="51,5" lon="1"', 'lat="N51" lon="1"', 'lon="1"'])
def test_a_mistyped_waypoint_is_refused(file, place):
    with pytest.raises(InputError, match="cannot be read as GPX"):
        read_positions(file(f"<gpx><wpt {place}><name>a</name></wpt></gpx>"))


@pytest.mark.parametrize("ending", ["gpkg", "shp", "gpx", "kml", "geojson", "zip"])
def test_a_file_cannot_point_at_another(tmp_path, file, ending):
    other = motes(tmp_path / "waypoints.gpkg")
    pointer = (
        '<OGRVRTDataSource><OGRVRTLayer name="waypoints">'
        f"<SrcDataSource>{other}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    path = file(pointer, f"a.{ending}")
    if ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.gpkg", pointer)
    with pytest.raises(InputError, match=r"cannot be read|has no positions"):
        read_positions(path)


def test_an_endless_view_is_not_run(tmp_path):
    path = motes(tmp_path / "a.gpkg")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "ALTER TABLE a RENAME TO b; CREATE VIEW a AS WITH RECURSIVE n(i) AS "
            "(SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT b.* FROM b, n WHERE i < 0"
        )
    with pytest.raises(InputError):
        read_positions(path)


def test_an_archive_holds_one_map_within_the_limit(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.shp", bytes(10_000))
    monkeypatch.setattr(reading, "MAX_DOCUMENT_BYTES", 5000)
    with pytest.raises(InputError, match="over the limit"):
        read_positions(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.shp", "")
    with pytest.raises(InputError, match="holds 2 map files"):
        read_positions(path)
