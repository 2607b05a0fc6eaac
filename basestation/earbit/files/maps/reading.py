"""Reads the points and outlines of GPX, KML, KMZ and GeoJSON files."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from earbit.errors import InputError
from earbit.files.limits import MAX_DOCUMENT_BYTES, check_size
from earbit.files.text import decode

Pair = tuple[float, float]
"""Eastward, then northward."""


@dataclass
class MapFile:
    points: list[tuple[dict[str, Any], Pair]] = field(default_factory=list)
    """Each with its properties, such as `name`."""
    polygons: list[list[list[Pair]]] = field(default_factory=list)
    """Each as its outer ring, and then its holes."""
    lines: list[list[Pair]] = field(default_factory=list)
    crs: str | None = None
    """Set if the coordinates are not WGS 84 degrees."""


def parse_map(data: bytes, path: Path) -> MapFile | None:
    """The file's features, or None if it is no map file."""
    kind = path.suffix.lower().lstrip(".")
    if kind not in _PARSERS:
        kind = _kind_by_content(data)
    if kind not in _PARSERS:
        return None
    check_size(path, len(data), MAX_DOCUMENT_BYTES)
    try:
        return _PARSERS[kind](data, path)
    except InputError:
        raise
    except (
        ValueError,
        SyntaxError,
        LookupError,
        OverflowError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(f"{path} cannot be read as {kind.upper()}: {error}") from error


def _kind_by_content(data: bytes) -> str:
    start = data[:2000].lstrip(b"\xef\xbb\xbf \t\r\n")
    if start.startswith(b"<"):
        return "gpx" if b"<gpx" in start else "kml" if b"<kml" in start else ""
    return "geojson" if start.startswith(b"{") else ""


def _xml(data: bytes) -> Element:
    from defusedxml.ElementTree import fromstring

    return fromstring(data.lstrip())


def _gpx(data: bytes, path: Path) -> MapFile:
    import gpxpy
    from gpxpy.gpx import GPXException

    _xml(data)  # gpxpy's own parser would expand entities
    try:
        gpx = gpxpy.parse(decode(data).lstrip())
    except GPXException as error:
        raise ValueError(error) from error
    paths = [route.points for route in gpx.routes]
    stops: list[Any] = gpx.waypoints or [point for points in paths for point in points]
    walks = [[point for part in track.segments for point in part.points] for track in gpx.tracks]
    return MapFile(
        points=[
            ({"name": p.name, "cmt": p.comment, "desc": p.description}, (p.longitude, p.latitude))
            for p in stops
        ],
        lines=[[(p.longitude, p.latitude) for p in line] for line in (*paths, *walks)],  # type: ignore[attr-defined]
    )


def _kml(data: bytes, path: Path) -> MapFile:
    found = MapFile()
    for mark in _xml(data).iterfind(".//{*}Placemark"):
        properties = {
            item.get("name", ""): item.findtext("{*}value", item.text)
            for item in mark.iterfind("{*}ExtendedData//*[@name]")
        }
        properties = {"name": mark.findtext("{*}name")} | properties
        for pairs in _kml_coordinates(mark, "Point"):
            found.points.append((properties, pairs[0]))
        for polygon in mark.iterfind(".//{*}Polygon"):
            if outer := list(_kml_coordinates(polygon, "outerBoundaryIs")):
                found.polygons.append([*outer, *_kml_coordinates(polygon, "innerBoundaryIs")])
        found.lines += _kml_coordinates(mark, "LineString")
    return found


def _kml_coordinates(mark: Element, geometry: str) -> Iterator[list[Pair]]:
    for element in mark.iterfind(f".//{{*}}{geometry}//{{*}}coordinates"):
        tidy = ",".join(part.strip() for part in (element.text or "").split(","))
        if tidy:
            yield [_pair(corner.split(",")) for corner in tidy.split()]


def _kmz(data: bytes, path: Path) -> MapFile:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [m for m in archive.infolist() if m.filename.lower().endswith(".kml")]
            if not members:
                raise ValueError("it holds no KML file")
            check_size(path, members[0].file_size, MAX_DOCUMENT_BYTES)
            return _kml(archive.read(members[0]), path)
    except zipfile.BadZipFile as error:
        raise ValueError(error) from error


def _geojson(data: bytes, path: Path) -> MapFile:
    document = json.loads(decode(data))
    if not isinstance(document, dict) or "type" not in document:
        raise ValueError("it is not an object with a 'type'")
    crs = ((document.get("crs") or {}).get("properties") or {}).get("name") or "CRS84"
    found = MapFile(crs=None if crs.endswith(("CRS84", ":4326")) else crs)
    for feature in document.get("features", [document]):
        properties = dict(feature.get("properties") or {})
        if "id" in feature:
            properties["feature id"] = feature["id"]
        _add_geometry(found, feature.get("geometry", feature) or {}, properties)
    return found


def _add_geometry(found: MapFile, geometry: dict[str, Any], properties: dict[str, Any]) -> None:
    kind, coordinates = geometry.get("type", ""), geometry.get("coordinates", [])
    for part in geometry.get("geometries", []):
        _add_geometry(found, part, properties)
    for shape in coordinates if kind.startswith("Multi") else [coordinates]:
        if kind.endswith("Point"):
            found.points.append((properties, _pair(shape)))
        elif kind.endswith("Polygon"):
            found.polygons.append([[_pair(corner) for corner in ring] for ring in shape])
        elif kind.endswith("LineString"):
            found.lines.append([_pair(corner) for corner in shape])


def _pair(numbers: Any) -> Pair:
    if not isinstance(numbers, list) or not 2 <= len(numbers) <= 4 or not _finite(numbers[:2]):
        raise ValueError(f"{str(numbers)[:60]} is not a longitude and a latitude")
    return float(numbers[0]), float(numbers[1])


def _finite(numbers: list[Any]) -> bool:
    return None not in numbers and all(math.isfinite(float(number)) for number in numbers)


_PARSERS: dict[str, Callable[[bytes, Path], MapFile]] = {
    "gpx": _gpx,
    "kml": _kml,
    "kmz": _kmz,
    "geojson": _geojson,
    "json": _geojson,
}
