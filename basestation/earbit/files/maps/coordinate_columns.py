"""A table's positions. A column that bears on them is used, or else the user is told of it."""

import re
from dataclasses import replace

import numpy as np

from earbit.errors import InputError
from earbit.files.hints import PositionHints
from earbit.files.maps import utm
from earbit.files.maps.angle_columns import Angle
from earbit.files.maps.column_names import SIDE_HEADERS, UNITS_HEADER, ZONE_HEADERS
from earbit.files.maps.column_roles import Roles
from earbit.files.maps.points import (
    Points,
    from_degrees,
    from_grids,
    from_metres,
    from_utm,
    hemisphere_remedy,
    look_like_degrees,
)
from earbit.files.maps.systems import datum_of, is_grid, is_in_metres
from earbit.files.tabular.columns import Column, Table
from earbit.files.tabular.headers import describe_header, simplified, words
from earbit.model.frame import Frame
from earbit.model.readings import Floats

_OTHER_LENGTH = re.compile(r"[kcm]m|(kilo|centi|milli)met\w+|ft|f(ee|oo)t|yd|yards?|mi|miles?")
_GPS_ERROR_M = 20.0  # allowed for the degrees, which may be a hand-held unit's
_GRID_ERROR = 0.02  # allowed for the metres, as a share of the site's extent


def table_points(table: Table, hints: PositionHints) -> Points:
    """`table` has all its columns. The notes name those that were used."""
    roles = Roles(table)
    points = _points(roles, hints)
    return replace(points, notes=(*points.notes, *table.notes, roles.account()))


def _points(roles: Roles, hints: PositionHints) -> Points:
    """Metres win over degrees beside them, which then only say where on Earth the site is."""
    table = roles.table
    if hints.coordinates == "degrees" and (angles := roles.angles(x_and_y=True)):
        return _degrees(roles, angles, hints)
    metres = roles.metres()
    angles = [] if metres and hints.coordinates == "metres" else roles.angles()
    if not metres and not angles:
        raise InputError(
            f"{table.path}: found no x and y, easting and northing, or lat and lon with values "
            f"among {describe_header(table.header)}; name them with --x-column and --y-column"
        )
    if not metres or (angles and metres[0] is angles[1].degrees):
        return _degrees(roles, angles, hints)
    xy = np.column_stack([column.numbers() for column in metres])
    if angles and look_like_degrees(xy) and not (hints.crs or hints.utm_zone):
        return _degrees(roles, angles, hints)
    roles.use(*metres)
    systems = roles.systems(hints.crs)
    if is_in_metres(systems[0]):
        _check_unit(roles, metres)
    if hints.crs and is_grid(hints.crs):
        return from_metres(xy, hints, table.where)
    if not hints.utm_zone and all(map(is_grid, systems)):
        return from_grids(xy, systems, table.where)
    datums = list(map(datum_of, systems))
    if hints.utm_zone:
        return from_metres(xy, replace(hints, crs=None), table.where, datums)
    if (hints.crs and np.abs(xy).max() <= 360) or (roles.states_system and look_like_degrees(xy)):
        return from_degrees(xy[:, 1], xy[:, 0], table.where, datums)
    if angles and (anchored := _anchored(xy, roles, angles, metres, hints)):
        return anchored
    return _projected(xy, roles, hints, datums)


def _check_unit(roles: Roles, metres: list[Column]) -> None:
    units = (one for one in roles.table.in_order if UNITS_HEADER.fullmatch(simplified(one.name)))
    stated = {column.name: words(column.name) for column in metres}
    stated |= {column.name: words(" ".join(column.values)) for column in units}
    for name, said in stated.items():
        if unit := next(filter(_OTHER_LENGTH.fullmatch, said), None):
            raise InputError(f"{roles.table.path}: {name!r} is in {unit}; give metres")


def _lat_lon(roles: Roles, angles: list[Angle], hints: PositionHints) -> tuple[Floats, list[str]]:
    """(2, N) degrees, NaN where there are none, and each row's datum."""
    for name in (angle.degrees.name for angle in angles):
        if {"rad", "radians"} & set(words(name)):
            raise InputError(f"{roles.table.path}: {name!r} is in radians; give degrees")
    roles.use(*(column for angle in angles for column in angle.columns))
    datums = list(map(datum_of, roles.systems(hints.crs)))
    return np.array([angle.read() for angle in angles]), datums


def _degrees(roles: Roles, angles: list[Angle], hints: PositionHints) -> Points:
    for angle in angles:
        if (missing := angle.degrees.missing()).any():
            raise angle.degrees.error(int(missing.argmax()), "is no position")
    (lat, lon), datums = _lat_lon(roles, angles, hints)
    return from_degrees(lat, lon, roles.table.where, datums)


def _anchored(
    xy: Floats, roles: Roles, angles: list[Angle], metres: list[Column], hints: PositionHints
) -> Points | None:
    """Local metres, placed on Earth by the rows that also have degrees, if those are enough."""
    table = roles.table
    (lat, lon), datums = _lat_lon(roles, angles, hints)
    rows = np.flatnonzero(np.isfinite(lat) & np.isfinite(lon))
    extent_m = np.hypot(*np.ptp(xy[rows], axis=0)) if len(rows) else 0.0
    if extent_m == 0:
        return None
    datums = [datums[row] for row in rows]
    ground = from_degrees(lat[rows], lon[rows], lambda i: table.where(int(rows[i])), datums)
    if not ground.frame or not np.ptp(ground.xy, axis=0).any():  # one place gives no bearing
        return None
    lat, lon = ground.frame.to_latlon(*ground.xy.T)
    frame = Frame.fitted(xy[rows], lat, lon)
    scale = abs(complex(*frame.turn))
    misfit_m = np.hypot(*(np.column_stack(frame.to_xy(lat, lon)) - xy[rows]).T) * scale
    if max(misfit_m.max(), abs(scale - 1) * extent_m) > _GPS_ERROR_M + _GRID_ERROR * extent_m:
        raise table.error(
            int(rows[misfit_m.argmax()]),
            f"{metres[0].name!r} and {metres[1].name!r}, as metres, disagree with the degrees "
            "beside them; mend the row, or choose with --coordinates metres or degrees",
        )
    return Points(xy, frame)


def _projected(xy: Floats, roles: Roles, hints: PositionHints, datums: list[str]) -> Points:
    """UTM if the table gives a zone; otherwise metres with no known place on Earth."""
    table = roles.table
    plain = from_metres(xy, replace(hints, crs=None), table.where)
    middle = np.sort(xy, axis=0)[len(xy) // 2]
    if not (utm.in_range(*middle) or utm.in_range(*middle[::-1])):
        return plain
    consequence = "To get latitudes and longitudes too"
    if not (column := roles.headed(*ZONE_HEADERS)):
        note = f"{table.where(0)}: the UTM zone is unknown. {consequence}, give --utm-zone or --crs"
        return replace(plain, notes=(note,))
    zones = _zones(roles, column, xy)
    for row, zone in enumerate(zones):
        if zone.south is None:
            note = f"{table.where(row)}: UTM zone {column.text(row)!r} {hemisphere_remedy(zone)}"
            if len(set(zones)) > 1:
                raise column.error(row, "needs 'north' or 'south' after its number")
            return replace(plain, notes=(f"{note} to get latitudes and longitudes too",))
    return from_utm(xy, zones, table.where, datums)


def _zones(roles: Roles, column: Column, xy: Floats) -> list[utm.Zone]:
    side, band = roles.headed(*SIDE_HEADERS), roles.headed("band", "zoneletter", "latitudeband")
    roles.use(column, *filter(None, (side, band)))
    zones = []
    for row, text in enumerate(column.texts()):
        lettered = band and utm.parse_zone(text + band.text(row), xy[row, 1])
        zone = lettered or utm.parse_zone(text, xy[row, 1])
        if zone is None:
            raise column.error(
                row, "is not a UTM zone; write 1 to 60 and a side, such as 12N, or give --utm-zone"
            )
        if side and (letter := side.text(row)[:1].upper()) in ("N", "S"):
            if zone.south not in (None, letter == "S"):
                raise side.error(row, f"contradicts the zone {text!r}; give --utm-zone")
            zone = zone._replace(south=letter == "S")
        zones.append(zone)
    return zones
