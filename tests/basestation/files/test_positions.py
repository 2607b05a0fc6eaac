import io
import zipfile

import numpy as np
import pytest
from pyproj import Geod, Transformer

from earbit.errors import InputError
from earbit.files.boundary import read_boundary
from earbit.files.hints import PositionHints
from earbit.files.maps.degrees import parse_degrees
from earbit.files.maps.utm import parse_zone
from earbit.files.positions import read_positions
from earbit.files.waypoints import write_positions
from earbit.model.frame import Frame
from support.files import file as file

IDS = ["007", "3261E8", "oak"]
LAT, LON = np.array([-33.9, -33.901, -33.9005]), np.array([18.4, 18.4002, 18.402])


def projected(crs):
    return Transformer.from_crs(4326, crs, always_xy=True).transform(LON, LAT)


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def geojson(xs, ys, **extra):
    features = [
        {"type": "Feature", "properties": {"Name": i}, "geometry": point(x, y)}
        for i, x, y in zip(IDS, xs, ys, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features, **extra}


def point(x, y):
    return {"type": "Point", "coordinates": [x, y]}


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("doc.kml", text)
    return buffer.getvalue()


ROWS = list(zip(IDS, LAT, LON, strict=True))
GPX = (
    '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1" xmlns:g="urn:maker">'
    + "".join(
        f'<wpt lat="{lat}" lon="{lon}"><name>{i}</name><extensions><g:a/></extensions></wpt>'
        for i, lat, lon in ROWS
    )
    + "</gpx>"
)
KML = (
    '<kml xmlns="http://earth.google.com/kml/2.1"><Folder>'
    "<Placemark><LineString><coordinates>1,2 3,4</coordinates></LineString></Placemark>"
    + "".join(
        f"<Placemark><name>{i}</name><Point><coordinates> {lon}, {lat},9 </coordinates></Point>"
        "</Placemark>"
        for i, lat, lon in ROWS
    )
    + "</Folder></kml>"
)
UTM = projected(32734)


@pytest.mark.parametrize(
    ("name", "content", "hints"),
    [
        ("a.csv", table("id,lat,lon", IDS, LAT, LON), {}),
        ("a.csv", table("lng,Latitude (deg),Site code", LON, LAT, IDS), {}),
        ("a.csv", table(",lat,long", IDS, LAT, LON), {}),
        ("a.csv", table(",NodeId,lat,long", [1, 2, 3], IDS, LAT, LON), {}),
        ("a.csv", table("id,X,Y,lat,lon", IDS, LON, LAT, LAT, LON), {}),
        ("a.csv", table("id,x,y", IDS, LON, LAT), {"coordinates": "degrees"}),
        ("a.csv", table("Station,UTMx,UTMy,Zone", IDS, *UTM, ["34H"] * 3), {}),
        ("a.csv", table("id,x,y,zone,hemisphere", IDS, *UTM, [34] * 3, "SSS"), {}),
        ("a.csv", table("name,utm_easting,utm_northing,lat,lon", IDS, *UTM, LAT, LON), {}),
        ("a.csv", table("id,Easting,Northing", IDS, *UTM), {"utm_zone": "34S"}),
        ("a.csv", table("id,x,y", IDS, *projected(3857)), {"crs": "EPSG:3857"}),
        (
            "a.csv",
            table("tag,o,n", IDS, *UTM),
            {"id_column": "tag", "x_column": "o", "y_column": "n", "crs": "EPSG:32734"},
        ),
        ("a.gpx", GPX, {}),
        ("a.txt", GPX, {}),
        ("a.kml", KML, {}),
        ("a.kmz", zipped(KML), {}),
        ("a.geojson", geojson(LON, LAT), {}),
        ("a.json", geojson(*UTM, crs={"properties": {"name": "urn:ogc:def:crs:EPSG::32734"}}), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 10 else "",
)
def test_each_form_gives_the_same_motes_on_the_ground(file, name, content, hints):
    positions = read_positions(file(content, name), PositionHints(**hints))
    assert positions.ids == IDS
    np.testing.assert_allclose(positions.frame.to_latlon(*positions.xy.T), [LAT, LON], atol=1e-7)
    on_the_ellipsoid = Geod(ellps="WGS84").inv(LON[0], LAT[0], LON[2], LAT[2])[2]
    assert np.hypot(*(positions.xy[2] - positions.xy[0])) == pytest.approx(on_the_ellipsoid, 1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,lat,lon\na,40.7,-111.8\nb,-111.8,40.7\n", r"row 3: .* look swapped: exchange them"),
        ("id,lat,lon\na,5934638,371296\n", "row 2: .* if these are metres"),
        ("id,x,y\na,0,0\nb,9,9\na,5,5\n", "row 4: the id 'a' is a duplicate of row 2; rename"),
        ("id,x,y\na,0,0\n,9,9\n", "row 3: give the mote an id"),
        ("id,x,y\na,0,0\nb,50,0\nc,0,50\nd,50,5000\n", "row 5: mote 'd' is 5.0 km .* --allow-far"),
        ("id,lat,lon\na,10.1,20.1\nb,10.101,20.1\nc,20.1,10.1\n", "row 4: mote 'c' is .* swapped"),
        ("id,x,y\na,-111.84,40.76\nb,-111.85,40.77\n", "row 2: .* look like degrees"),
        ("id,x,y\na,179.999,-16.5\nb,-179.999,-16.501\n", "look like degrees"),
        ("id,easting,northing\na,8.5512,47.3701\n", "look like degrees"),
        ("id,x,y,zone\na,371296,5934638,61\n", "row 2: '61' under 'zone' is not a UTM zone; write"),
        ("id,x,y,zone\na,5934638,371296,12N\n", "row 2: .* look swapped"),
        ("id,x (ft),y (ft)\na,1,2\n", r"'x \(ft\)' is in ft; give metres"),
        ("id,x,y,lat,lon\na,0,0,1,1\nb,3600,0,1,1.01\n", "disagree with the degrees"),
        ("id,u,v\na,1,2\n", "found no x and y.* --x-column"),
        ("x,y\n1,2\n", "no column of ids.* --id-column"),
        ("id,x,y\n", "has no positions"),
        ("id,x,y\na,1e300,0\n", "row 2: the position is too large"),
        ('{"type": "Point", "coordinates": [1, null]}', "cannot be read as GEOJSON"),
        ('{"type": "Point", "coordinates": [1, 2]}', "the points have no name or id"),
        ("<kml><Placemark>", "cannot be read as KML: no element found: line 1"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>', "cannot be read as GPX"),
    ],
)
def test_a_wrong_file_names_the_row_and_the_remedy(file, content, message):
    with pytest.raises(InputError, match=message):
        read_positions(file(content))


@pytest.mark.parametrize(
    "xy",
    [
        [(0, 0), (1, 0), (0, 1)],
        [(10, 20)],
        [(5, 5), (5, 5), (2000, 5)],
        np.random.default_rng(0).uniform(0, 1, (20, 2)),
        np.random.default_rng(0).uniform(40, 60, (20, 2)),
        np.random.default_rng(0).normal(0, 20, (40, 2)) + np.repeat([[0], [5000]], 20, axis=0),
    ],
    ids=["unit", "one", "two in one place", "tabletop", "offset", "two clusters"],
)
def test_odd_but_honest_metres_are_kept(file, xy):
    positions = read_positions(file(table("id,x,y", range(len(xy)), *np.transpose(xy))))
    np.testing.assert_array_equal(positions.xy, xy)
    assert positions.frame is None


def test_a_zone_without_a_hemisphere_gives_metres_and_says_what_is_missing(shared_data):
    path = shared_data / "positions" / "locar-utm.csv"
    positions = read_positions(path)
    assert positions.frame is None
    assert "row 2" in positions.notes[0]
    assert "--utm-zone 12north" in positions.notes[0]
    north = read_positions(path, PositionHints(utm_zone="12N"))
    np.testing.assert_array_equal(north.xy, positions.xy)
    assert north.frame.to_latlon(*north.xy[0]) == pytest.approx((53.545, -112.942), abs=1e-3)


def test_a_real_kml_gives_its_points_and_not_its_lines(shared_data):
    assert len(read_positions(shared_data / "positions" / "the-wilds.kml").ids) == 16


def test_motes_in_two_utm_zones_share_one_frame(file):
    west = Frame.utm(31, False).to_xy(45, 5.999)
    east = Frame.utm(32, False).to_xy(45, 6.001)
    positions = read_positions(
        file(table("id,x,y,zone", "ab", *zip(west, east, strict=True), ["31T", "32T"]))
    )
    assert np.hypot(*np.diff(positions.xy, axis=0)[0]) == pytest.approx(157.7, abs=0.2)


@pytest.mark.parametrize(
    ("text", "northing_m", "zone"),
    [
        ("12N", 4e6, (12, False)),
        ("55 H", 6e6, (55, True)),
        ("36S", 9e6, (36, True)),
        ("12S", 4e6, (12, None)),  # Arizona's band, or the southern hemisphere
        ("12south", 4e6, (12, True)),
        ("12", 4e6, (12, None)),
        ("0N", 4e6, None),
    ],
)
def test_utm_zones(text, northing_m, zone):
    assert parse_zone(text, northing_m) == zone


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("-111,85", -111.85),
        ("111.85° W", -111.85),
        ("W111 51.000", -111.85),
        ("111°51'00\"W", -111.85),
        ("-0°30'", -0.5),
        ("E 8:30", 8.5),
        ("1e-3", 0.001),
        ("111 61 W", None),
        ("-111.85 E", None),
        ("40 N", None),
        ("1.2.3", None),
    ],
)
def test_longitudes(text, degrees):
    assert parse_degrees(text, "EW") == (degrees and pytest.approx(degrees))


@pytest.mark.parametrize("ending", ["csv", "gpx", "kml", "geojson"])
def test_written_positions_read_back_across_the_180th_meridian(tmp_path, ending):
    lat, lon = [-16.5, -16.501, -16.502], [179.999, -179.999, 179.9995]
    frame, ids = Frame.around(lat, lon), ["007", "=1+1", "<b>é & co</b>"]
    xy = np.column_stack(frame.to_xy(lat, lon))
    assert np.ptp(xy, axis=0).max() < 300
    write_positions(path := tmp_path / f"motes.{ending}", ids, xy, frame)
    positions = read_positions(path)
    assert positions.ids == ids
    np.testing.assert_allclose(positions.in_frame(frame, path), xy, atol=0.01)


def test_a_boundary_comes_from_a_polygon_a_walk_or_a_table(file):
    ring = np.column_stack([LON, LAT])[[0, 1, 2, 0]].tolist()
    walk = "".join(f'<trkpt lat="{lat}" lon="{lon}"/>' for lon, lat in ring)
    corners = " ".join(f"{lon},{lat}" for lon, lat in ring)
    for content in (
        {"type": "Polygon", "coordinates": [ring]},
        f"<gpx><trk><trkseg>{walk}</trkseg></trk></gpx>",
        f"<kml><Placemark><Polygon><outerBoundaryIs><LinearRing><coordinates>{corners}"
        "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></kml>",
        table("lat,lon", LAT, LON),
    ):
        boundary = read_boundary(file(content, "plot"))
        np.testing.assert_allclose(boundary.frame.to_latlon(*boundary.xy.T), [LAT, LON])
    with pytest.raises(InputError, match="has 2 polygons"):
        read_boundary(file({"type": "MultiPolygon", "coordinates": [[ring], [ring]]}))
    with pytest.raises(InputError, match="has 2 corners"):
        read_boundary(file("x,y\n0,0\n9,9\n0,0\n"))


def test_an_empty_track_does_not_hide_the_corners(file):
    marks = "".join(f'<wpt lat="{lat}" lon="{lon}"/>' for lat, lon in zip(LAT, LON, strict=True))
    assert len(read_boundary(file(f"<gpx>{marks}<trk><trkseg/></trk></gpx>", "a.gpx")).xy) == 3


def test_a_mistyped_corner_is_named(file):
    corners = file(table("lat,lon", [*LAT, 33.9], [*LON, 18.402]))
    with pytest.raises(InputError, match=r"row 5: this corner is .* km from the middle"):
        read_boundary(corners)
    assert len(read_boundary(corners, PositionHints(allow_far=True)).xy) == 4


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("id,Latitude (°N),Longitude (°W)\na,39.1,81.1", (39.1, -81.1)),
        ("id,Latitude (S),Longitude (degrees west)\na,39.1,-81.1", (-39.1, -81.1)),
        ("id,Latitude (S),Longitude (W)\na,39.1 N,81.1 W", (39.1, -81.1)),
        ("id,Latitude (N/S),Longitude (E or W)\na,39.1,81.1", (39.1, 81.1)),
        ("id,lat (degrees),lon (d m s)\na,39.1,81 6 0", (39.1, 81.1)),
        ("id,lat,lon\n,degrees_north,°E\na,39.1,81.1", (39.1, 81.1)),
    ],
)
def test_a_hemisphere_in_the_header_counts(file, text, place):
    positions = read_positions(file(text))
    assert positions.frame.to_latlon(*positions.xy[0]) == pytest.approx(place)
