"""Writes points and lines as GeoJSON, GPX or KML, one feature at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple, TextIO

from earbit.files.records import cell_text, json_text
from earbit.files.safe_text import printable


class Vertex(NamedTuple):
    lat: float
    lon: float
    time: str | None = None
    """ISO 8601."""


class Feature(NamedTuple):
    name: str
    vertices: Sequence[Vertex]
    """One for a point, and none if the place is not known."""
    properties: Mapping[str, Any]
    is_line: bool = False


def write_map(stream: TextIO, map_format: str, features: Iterable[Feature], title: str) -> None:
    """GPX wants points before lines, and leaves out a feature with no place."""
    stream.writelines(MAP_FORMATS[map_format](features, title))


def _geojson(features: Iterable[Feature], title: str) -> Iterator[str]:
    yield f'{{"type": "FeatureCollection", "name": {json_text(title)}, "features": ['
    for index, feature in enumerate(features):
        content = {
            "type": "Feature",
            "geometry": _geojson_geometry(feature.vertices),
            "properties": {"name": feature.name, **feature.properties},
        }
        yield (",\n" if index else "\n") + json_text(content)
    yield "\n]}\n"


def _geojson_geometry(vertices: Sequence[Vertex]) -> dict[str, Any] | None:
    if not vertices:
        return None
    if len(vertices) == 1:
        return {"type": "Point", "coordinates": [vertices[0].lon, vertices[0].lat]}
    parts = [[[v.lon, v.lat] for v in part] for part in _cut_at_antimeridian(vertices)]
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": parts[0]}
    return {"type": "MultiLineString", "coordinates": parts}


def _gpx(features: Iterable[Feature], title: str) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<gpx version="1.1" creator="Earbit" xmlns="http://www.topografix.com/GPX/1/1">\n'
    yield f"<metadata><name>{_xml(title)}</name></metadata>\n"
    for feature in features:
        label = f"<name>{_xml(feature.name)}</name>"
        if filled := _filled(feature.properties):
            # Map programs show a description as HTML, so it is escaped for that too.
            text = ", ".join(f"{key}: {value}" for key, value in filled.items())
            label += f"<desc>{_xml(escape(text, quote=False))}</desc>"
        if feature.is_line:
            points = "".join(_gpx_point("trkpt", vertex) for vertex in feature.vertices)
            yield f"<trk>{label}<trkseg>\n{points}</trkseg></trk>\n"
        elif feature.vertices:
            yield _gpx_point("wpt", feature.vertices[0], label)
    yield "</gpx>\n"


def _gpx_point(tag: str, vertex: Vertex, label: str = "") -> str:
    lon = -180.0 if vertex.lon == 180 else vertex.lon  # GPX's range leaves out +180
    time = f"<time>{vertex.time}</time>" if vertex.time else ""
    return f'<{tag} lat="{vertex.lat:.8f}" lon="{lon:.8f}">{time}{label}</{tag}>\n'


def _kml(features: Iterable[Feature], title: str) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>{_xml(title)}</name>\n'
    for feature in features:
        # Google Earth shows these values as HTML, so they are escaped for that too.
        data = "".join(
            f'<Data name="{_xml(key)}"><value>{_xml(escape(value, quote=False))}</value></Data>'
            for key, value in _filled(feature.properties).items()
        )
        yield (
            f"<Placemark><name>{_xml(feature.name)}</name>{_kml_time(feature.vertices)}"
            f"<ExtendedData>{data}</ExtendedData>{_kml_geometry(feature.vertices)}</Placemark>\n"
        )
    yield "</Document></kml>\n"


def _kml_time(vertices: Sequence[Vertex]) -> str:
    if not vertices or not vertices[0].time:
        return ""
    if len(vertices) == 1:
        return f"<TimeStamp><when>{vertices[0].time}</when></TimeStamp>"
    return f"<TimeSpan><begin>{vertices[0].time}</begin><end>{vertices[-1].time}</end></TimeSpan>"


def _kml_geometry(vertices: Sequence[Vertex]) -> str:
    def coordinates(part: Sequence[Vertex]) -> str:
        pairs = " ".join(f"{vertex.lon:.8f},{vertex.lat:.8f}" for vertex in part)
        return f"<coordinates>{pairs}</coordinates>"

    if len(vertices) < 2:
        return f"<Point>{coordinates(vertices)}</Point>" if vertices else ""
    lines = [
        f"<LineString><tessellate>1</tessellate>{coordinates(part)}</LineString>"
        for part in _cut_at_antimeridian(vertices)
    ]
    return lines[0] if len(lines) == 1 else f"<MultiGeometry>{''.join(lines)}</MultiGeometry>"


def _cut_at_antimeridian(vertices: Sequence[Vertex]) -> list[list[Vertex]]:
    """Parts that stay on one side, so that no map draws a line round the world (RFC 7946)."""
    parts = [[vertices[0]]]
    for before, after in pairwise(vertices):
        if abs(after.lon - before.lon) > 180:
            edge = 180.0 if before.lon > 0 else -180.0
            width = after.lon + 2 * edge - before.lon
            share = (edge - before.lon) / width if width else 0.0
            lat = round(before.lat + share * (after.lat - before.lat), 8)
            parts[-1].append(Vertex(lat, edge))
            parts.append([Vertex(lat, -edge)])
        parts[-1].append(after)
    return parts


def _filled(properties: Mapping[str, Any]) -> dict[str, str]:
    return {key: text for key, value in properties.items() if (text := cell_text(value))}


def _xml(text: str) -> str:
    """Pure ASCII, which is right whatever the encoding of the stream."""
    lines = "\n".join(map(printable, text.splitlines()))
    return escape(lines).encode("ascii", "xmlcharrefreplace").decode()


MAP_FORMATS: dict[str, Callable[[Iterable[Feature], str], Iterator[str]]] = {
    "geojson": _geojson,
    "gpx": _gpx,
    "kml": _kml,
}
