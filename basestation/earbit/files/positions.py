"""Reads where the motes stand, from a table or a map file."""

from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from earbit.errors import InputError
from earbit.files.hints import NO_HINTS, PositionHints
from earbit.files.limits import MAX_DOCUMENT_BYTES, MAX_ID_LENGTH, MAX_MOTES, read_bytes
from earbit.files.maps.column_names import is_position, named_columns
from earbit.files.maps.coordinate_columns import table_points
from earbit.files.maps.layer import Layer
from earbit.files.maps.points import Points, Where, from_map
from earbit.files.maps.reading import parse_map
from earbit.files.safe_text import normal_id
from earbit.files.table import parse_table
from earbit.files.tabular.headers import describe_header, matching, simplified
from earbit.model.readings import Floats

_THINGS = ["mote", "node", "sensor", "station", "recorder", "device", "waypoint", "point"]
_IN_OTHER_LANGUAGES = ["punto", "ponto", "estacion", "estacao", "nombre", "nome", "nom", "codigo"]
ID_HEADERS = [
    "id",
    *(thing + ending for thing in _THINGS for ending in ("id", "", "name", "code", "no")),
    *("name", "sitecode", "code", "label", "ident", "siteid", "sitename", "site", "location"),
    *_IN_OTHER_LANGUAGES,
]
_LAST_RESORTS = ["feature id", "", "Unnamed: 0"]
FAR_REMEDY = (
    "km from the middle of the others. Look for a wrong digit or sign, or swapped coordinates; "
    "if it is right, give --allow-far"
)
# A wrong digit or sign moves a mote by kilometres. An outpost within these bounds is let pass.
_FAR_FACTOR = 10
_FAR_M = 500.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Positions(Points):
    ids: list[str]


def read_positions(
    path: str | Path, hints: PositionHints = NO_HINTS, wanted: Container[str] | None = None
) -> Positions:
    """Ids and (N, 2) metres, with the frame that ties them to the globe if the file does.

    With `wanted`, other ids may be empty or repeat: the caller will pass them over.
    """
    path = Path(path)
    data = read_bytes(path, MAX_DOCUMENT_BYTES)
    layer = parse_map(data, path, ["points"], hints.sheet)
    if layer is None:
        ids, points, where = _from_table(data, path, hints)
    else:
        ids, points, where = _from_layer(layer, path, hints)
    ids = list(map(normal_id, ids))
    _check_ids(ids, where, wanted)
    if points.from_degrees and len(ids) > 2 and not np.ptp(points.xy, axis=0).any():
        raise InputError(
            f"{path}: all {len(ids)} motes are at one place. Were the degrees rounded, or do they "
            "go on in other columns? Head those lat_min, lat_sec, lon_min and lon_sec"
        )
    if not hints.allow_far:
        refuse_stray(points.xy, lambda row: f"{where(row)}: mote {ids[row]!r}")
    return Positions(points.xy, points.frame, points.from_degrees, points.notes, ids=ids)


def is_far(distance_m: Any, radius_m: Any) -> Any:
    """Whether this distance from a site's middle is absurd for a site of this radius."""
    return (radius_m > 0) & (distance_m > np.maximum(_FAR_FACTOR * radius_m, _FAR_M))


def refuse_stray(xy: Floats, name: Where) -> None:
    """Refuse a point that is far from all others, or from all but a few."""
    distance_m = np.hypot(*(xy - np.sort(xy, axis=0)[len(xy) // 2]).T)
    order = np.argsort(distance_m)[-(len(xy) // 10 + 2) :]
    inner, outer = distance_m[order[:-1]], distance_m[order[1:]]
    if is_far(outer, inner).any():
        raise InputError(f"{name(int(order[-1]))} is {outer[-1] / 1000:,.1f} {FAR_REMEDY}")


def _from_table(data: bytes, path: Path, hints: PositionHints) -> tuple[list[str], Points, Where]:
    required = named_columns(hints) | ({"id": [hints.id_column]} if hints.id_column else {})
    optional = {} if hints.id_column else {"id": ID_HEADERS + _LAST_RESORTS}
    table = parse_table(data, path, required, optional, hints.sheet, MAX_MOTES, "id", is_position)
    _check_count(len(table), path)
    points = table_points(table, hints)
    if "id" not in table or (not table["id"].name and table["id"] is not table.in_order[0]):
        raise InputError(
            f"{path}: found no column of ids among {describe_header(table.header)}; "
            "head one 'id', or name it with --id-column"
        )
    return table["id"].texts(), _with_ids(points, table["id"].name, table.header), table.where


def _from_layer(layer: Layer, path: Path, hints: PositionHints) -> tuple[list[str], Points, Where]:
    _check_count(len(layer.points), path)
    filled = [
        {key: text for key, value in properties.items() if (text := _id_text(value))}
        for properties, _ in layer.points
    ]
    present = sorted(set().union(*filled))
    choices = [hints.id_column] if hints.id_column else ID_HEADERS + _LAST_RESORTS
    keys = [present[place] for place in matching(present, choices)]
    if not keys:
        raise InputError(
            f"{path}: the points have no {hints.id_column or 'name or id'}; choose among "
            f"{describe_header(present) or 'properties that you add'} with --id-column"
        )
    keys += [key for key in present if simplified(key) == simplified(keys[0])]
    ids = [next(filter(None, map(properties.get, keys)), "") for properties in filled]

    def where(index: int) -> str:
        return f"{path}, point {index + 1}"

    points = from_map(np.array([pair for _, pair in layer.points]), layer.crs, hints, where)
    return ids, _with_ids(points, keys[0], present), where


def _with_ids(points: Points, chosen: str, header: list[str]) -> Points:
    """Say where the ids are from, and where else they might be."""
    others = [name for name in header if name != chosen and simplified(name) in ID_HEADERS]
    note = f"Ids are from {repr(chosen) if chosen else 'the first column'}"
    note += f"; for {describe_header(others)}, give --id-column." if others else "."
    return replace(points, notes=(*points.notes, note))


def _id_text(value: Any) -> str:
    """Empty for a missing value, which in a column of numbers is NaN."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None or value != value else str(value).strip()


def _check_count(count: int, path: Path) -> None:
    if count == 0:
        raise InputError(f"{path} has no positions")
    if count > MAX_MOTES:
        raise InputError(f"{path} has {count:,} motes; the limit is {MAX_MOTES:,}")


def _check_ids(ids: list[str], where: Where, wanted: Container[str] | None) -> None:
    first_row: dict[str, int] = {}
    for row, mote_id in enumerate(ids):
        if wanted is not None and mote_id not in wanted:
            continue
        if not 0 < len(mote_id) <= MAX_ID_LENGTH:
            raise InputError(
                f"{where(row)}: give the mote an id of 1 to {MAX_ID_LENGTH} characters"
            )
        if first_row.setdefault(mote_id, row) != row:
            earlier = where(first_row[mote_id]).rpartition(", ")[2]
            raise InputError(
                f"{where(row)}: the id {mote_id!r} is a duplicate of {earlier}; rename or remove "
                "one, or choose other ids with --id-column"
            )
