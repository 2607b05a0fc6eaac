"""Reads the outline of a plot of land."""

from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import shapely

from earbit.errors import InputError
from earbit.files.hints import NO_HINTS, PositionHints
from earbit.files.limits import MAX_CORNERS, MAX_DOCUMENT_BYTES, MAX_HOLES, read_bytes
from earbit.files.maps.column_names import is_position, named_columns
from earbit.files.maps.coordinate_columns import table_points
from earbit.files.maps.layer import Layer, Pair
from earbit.files.maps.points import Points, from_map
from earbit.files.maps.reading import parse_map
from earbit.files.positions import refuse_stray
from earbit.files.table import parse_table
from earbit.model.readings import Floats

# Only a few corners are ever typed. Many may well crowd along a creek, far from the rest.
_TYPED_CORNERS = 30


def read_boundary(path: str | Path, hints: PositionHints = NO_HINTS) -> Points:
    """The corners in order, without the first one repeated.

    They come from a map file's polygon, else its line or walked track, else its points;
    or from a table's rows. A polygon's holes are joined to its edge by cuts of no width.
    """
    path = Path(path)
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    layer = parse_map(data, path, ["polygons", "lines", "points"], hints.sheet)
    corners = _from_table(data, path, hints) if layer is None else _from_layer(layer, path, hints)
    distinct = corners.xy[np.any(corners.xy != np.roll(corners.xy, -1, axis=0), axis=1)]
    _check_count(len(distinct), path)
    return replace(corners, xy=distinct)


def _from_table(data: bytes, path: Path, hints: PositionHints) -> Points:
    table = parse_table(
        data, path, named_columns(hints), (), hints.sheet, MAX_CORNERS, matters=is_position
    )
    _check_count(len(table), path)
    corners = table_points(table, hints)
    if len(table) <= _TYPED_CORNERS and corners.from_degrees and not hints.allow_far:
        refuse_stray(corners.xy, lambda row: f"{table.where(row)}: this corner")
    return corners


def _from_layer(layer: Layer, path: Path, hints: PositionHints) -> Points:
    lines = [[line] for line in layer.lines if len(line) > 1]
    shapes = layer.polygons or lines or [[[pair for _, pair in layer.points]]]
    if len(shapes) > 1 and not layer.crs:
        shapes = _joined_at_180(shapes, closed=bool(layer.polygons))
    if len(shapes) > 1:
        kind = "polygons" if layer.polygons else "lines"
        raise InputError(f"{path} has {len(shapes)} {kind}; save the plot's boundary alone")
    rings = [ring for ring in shapes[0] if ring]
    if len(rings) - 1 > MAX_HOLES:
        raise InputError(f"{path} has {len(rings) - 1:,} holes; the limit is {MAX_HOLES}")
    pairs = np.array([pair for ring in rings for pair in ring])
    _check_count(len(pairs), path)
    corners = from_map(pairs, layer.crs, hints, lambda i: f"{path}, corner {i + 1}")
    split = np.split(corners.xy, np.cumsum([len(ring) for ring in rings[:-1]], dtype=int))
    return replace(corners, xy=reduce(_cut_out, split))


def _joined_at_180(shapes: list[list[list[Pair]]], closed: bool) -> list[list[list[Pair]]]:
    """Undo the cut that GeoJSON asks for in a shape that crosses the 180th meridian."""
    if not all(any(abs(lon) == 180 for ring in shape for lon, _ in ring) for shape in shapes):
        return shapes
    parts = [[[(lon % 360, lat) for lon, lat in ring] for ring in shape] for shape in shapes]
    try:
        if not closed:
            line = shapely.line_merge(shapely.MultiLineString([part[0] for part in parts]))
            return [[list(part.coords)] for part in shapely.get_parts(line)]
        whole = shapely.union_all([shapely.Polygon(part[0], part[1:]) for part in parts])
    except (ValueError, shapely.GEOSException):  # the parts are no plot
        return shapes
    return [[list(r.coords) for r in shapely.get_rings(part)] for part in shapely.get_parts(whole)]


def _cut_out(outline: Floats, hole: Floats) -> Floats:
    """One ring that goes in to the hole where it is nearest, round it the other way, and back."""
    from scipy.spatial import KDTree

    if min(len(outline), len(hole)) < 3:  # it encloses nothing
        return outline
    if shapely.LinearRing(outline).is_ccw == shapely.LinearRing(hole).is_ccw:
        hole = hole[::-1]
    gaps, nearest = KDTree(hole).query(outline)
    at = int(np.argmin(gaps))
    hole = np.roll(hole, -np.asarray(nearest)[at], axis=0)
    return np.vstack([outline[: at + 1], hole, hole[:1], outline[at:]])


def _check_count(count: int, path: Path) -> None:
    if not 3 <= count <= MAX_CORNERS:
        raise InputError(f"{path} has {count:,} corners; a boundary has 3 to {MAX_CORNERS:,}")
