"""Reads the outline of a plot of land."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.coordinate_columns import coordinate_headers, table_points
from earbit.files.hints import NO_HINTS, PositionHints
from earbit.files.limits import MAX_CORNERS, MAX_DOCUMENT_BYTES, read_bytes
from earbit.files.map_reading import MapFile, Pair, parse_map
from earbit.files.points import Points, from_map
from earbit.files.table import parse_table


def read_boundary(path: str | Path, hints: PositionHints = NO_HINTS) -> Points:
    """The corners in order, without the first one repeated.

    They come from a map file's polygon, else its line or walked track, else its points;
    or from a table's rows.
    """
    path = Path(path)
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    features = parse_map(data, path)
    if features is None:
        table = parse_table(data, path, *coordinate_headers(hints), hints.sheet, MAX_CORNERS)
        _check_count(len(table), path)
        corners = table_points(table, hints)
    else:
        pairs = np.array(_outline(features, path))
        _check_count(len(pairs), path)
        corners = from_map(pairs, features.crs, hints, lambda i: f"{path}, corner {i + 1}")
    distinct = corners.xy[np.any(corners.xy != np.roll(corners.xy, -1, axis=0), axis=1)]
    _check_count(len(distinct), path)
    return replace(corners, xy=distinct)


def _outline(features: MapFile, path: Path) -> list[Pair]:
    shapes = features.polygons or features.lines or [[pair for _, pair in features.points]]
    if len(shapes) > 1:
        kind = "polygons" if features.polygons else "lines"
        raise InputError(f"{path} has {len(shapes)} {kind}; save the plot's boundary alone")
    return shapes[0]


def _check_count(count: int, path: Path) -> None:
    if not 3 <= count <= MAX_CORNERS:
        raise InputError(f"{path} has {count:,} corners; a boundary has 3 to {MAX_CORNERS:,}")
