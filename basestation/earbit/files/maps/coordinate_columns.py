"""Decides which columns of a table hold the coordinates, and of what kind they are."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from earbit.errors import InputError
from earbit.files.hints import PositionHints
from earbit.files.maps import utm
from earbit.files.maps.degrees import parse_degrees
from earbit.files.maps.points import (
    Points,
    from_degrees,
    from_metres,
    from_utm,
    hemisphere_remedy,
    look_like_degrees,
)
from earbit.files.table import describe_header
from earbit.files.tabular.columns import Column, Table
from earbit.model.frame import Floats, Frame

_AXIS = "{0} {0}m {1} {1}m utm{0} {0}utm utm{1} utm{2} {2}utm {3} {3}m {0}coord {0}coordinate "
_AXIS += "coord{0} {0}pos pos{0} point{0} {0}metres {0}meters {2}"
_ANGLE = "{0} {0}dd {0}deg {0}degrees {0}wgs84 decimal{0} gps{0} dd{0} "
_HEADERS = {
    "x": _AXIS.format("x", "easting", "e", "east").split(),
    "y": _AXIS.format("y", "northing", "n", "north").split(),
    "lat": "".join(map(_ANGLE.format, ["lat", "latitude"])).split(),
    "lon": "".join(map(_ANGLE.format, ["lon", "longitude", "lng", "long"])).split(),
    "zone": ["utmzone", "zone", "gridzone"],
    "hemisphere": ["hemisphere", "hemi"],
}
_OTHER_UNIT = re.compile(r"[(\[]\s*(km|cm|mm|ft|feet|foot|yd|yards?|mi|miles?)\s*[)\]]", re.I)
_SOUTH_OR_WEST = re.compile(
    r"[(\[]\s*((decimal )?deg(rees)?|dd|[°º˚])?[\s_,]*(s|w|south|west)\s*[)\]]", re.I
)
_GPS_ERROR_M = 20.0  # allowed for the degrees, which may be a hand-held unit's
_GRID_ERROR = 0.02  # allowed for the metres, as a share of the site's extent


def coordinate_headers(hints: PositionHints) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The required and the optional columns to ask `read_table` for."""
    named = {axis: [name] for axis, name in (("x", hints.x_column), ("y", hints.y_column)) if name}
    return named, {axis: names for axis, names in _HEADERS.items() if axis not in named}


def table_points(table: Table, hints: PositionHints) -> Points:
    """Metres win over degrees beside them, which then only say where on Earth the site is."""
    has_metres, has_degrees = _has(table, "x", "y"), _has(table, "lat", "lon")
    if not has_metres and not has_degrees:
        raise InputError(
            f"{table.path}: found no x and y, easting and northing, or lat and lon with values "
            f"among {describe_header(table.header)}; name them with --x-column and --y-column"
        )
    if hints.coordinates == "degrees" and (hints.x_column or not has_degrees):
        return _degrees(table["y"], table["x"])
    if hints.coordinates == "degrees" or not has_metres:
        return _degrees(table["lat"], table["lon"])
    if hints.x_column and has_degrees and table["x"].name == table["lon"].name:
        return _degrees(table["y"], table["x"])
    xy = np.column_stack([_metres(table["x"]), _metres(table["y"])])
    if hints.crs or hints.utm_zone:
        return from_metres(xy, hints, table.where)
    if has_degrees and hints.coordinates != "metres":
        if look_like_degrees(xy):
            return _degrees(table["lat"], table["lon"])
        if anchored := _anchored(xy, table):
            return anchored
    return _projected(xy, table, hints)


def _has(table: Table, *names: str) -> bool:
    return all(name in table and not table[name].missing().all() for name in names)


def _metres(column: Column) -> Floats:
    if unit := _OTHER_UNIT.search(column.name):
        raise InputError(f"{column.table.path}: {column.name!r} is in {unit[1]}; give metres")
    return column.numbers()


def _angles(column: Column, letters: str) -> Floats:
    complaint = "is not a latitude" if letters == "NS" else "is not a longitude"
    angles = column.convert(partial(parse_degrees, letters=letters), complaint, np.float64)
    # Under "Longitude (°W)", both 81.1 and -81.1 are written for the west.
    if _SOUTH_OR_WEST.search(column.name) and (angles > 0).any():
        lettered = np.array([bool(set(letters) & set(text.upper())) for text in column.texts()])
        return np.where(lettered, angles, -angles)
    return angles


def _degrees(lat: Column, lon: Column) -> Points:
    for column in lat, lon:
        if (missing := column.missing()).any():
            raise column.error(int(missing.argmax()), "is no position")
    return from_degrees(_angles(lat, "NS"), _angles(lon, "EW"), lat.table.where)


def _anchored(xy: Floats, table: Table) -> Points | None:
    """Local metres, placed on Earth by the rows that also have degrees, if those are enough."""
    lat, lon = _angles(table["lat"], "NS"), _angles(table["lon"], "EW")
    rows = np.flatnonzero(np.isfinite(lat) & np.isfinite(lon))
    extent_m = np.hypot(*np.ptp(xy[rows], axis=0)) if len(rows) else 0.0
    if extent_m == 0:
        return None
    lat, lon = lat[rows], lon[rows]
    ground = from_degrees(lat, lon, lambda index: table.where(int(rows[index])))
    if not np.ptp(ground.xy, axis=0).any():  # one position for the whole site gives no bearing
        return None
    frame = Frame.fitted(xy[rows], lat, lon)
    scale = abs(complex(*frame.turn))
    misfit_m = np.hypot(*(np.column_stack(frame.to_xy(lat, lon)) - xy[rows]).T) * scale
    if max(misfit_m.max(), abs(scale - 1) * extent_m) > _GPS_ERROR_M + _GRID_ERROR * extent_m:
        raise table.error(
            int(rows[misfit_m.argmax()]),
            f"{table['x'].name!r} and {table['y'].name!r}, as metres, disagree with the degrees "
            "beside them; mend the row, or choose with --coordinates metres or degrees",
        )
    return Points(xy, frame)


def _projected(xy: Floats, table: Table, hints: PositionHints) -> Points:
    """UTM if the table gives a zone; otherwise metres with no known place on Earth."""
    plain = from_metres(xy, hints, table.where)
    middle = np.sort(xy, axis=0)[len(xy) // 2]
    if not (utm.in_range(*middle) or utm.in_range(*middle[::-1])):
        return plain
    consequence = "To get latitudes and longitudes too"
    if not _has(table, "zone"):
        note = f"{table.where(0)}: the UTM zone is unknown. {consequence}, give --utm-zone or --crs"
        return replace(plain, notes=(note,))
    zones = _zones(table, xy)
    for row, zone in enumerate(zones):
        if zone.south is None:
            text = table["zone"].texts()[row]
            note = f"{table.where(row)}: UTM zone {text!r} {hemisphere_remedy(zone)}"
            if len(set(zones)) > 1:
                raise table["zone"].error(row, "needs 'north' or 'south' after its number")
            return replace(plain, notes=(f"{note} to get latitudes and longitudes too",))
    return from_utm(xy, zones, table.where)


def _zones(table: Table, xy: Floats) -> list[utm.Zone]:
    sides = table["hemisphere"].texts() if "hemisphere" in table else [""] * len(table)
    zones = []
    for row, (text, side) in enumerate(zip(table["zone"].texts(), sides, strict=True)):
        zone = utm.parse_zone(text, xy[row, 1])
        if zone is None:
            raise table["zone"].error(
                row, "is not a UTM zone; write 1 to 60 and a side, such as 12N, or give --utm-zone"
            )
        if zone.south is None and side[:1].upper() in ("N", "S"):
            zone = zone._replace(south=side[0].upper() == "S")
        zones.append(zone)
    return zones
