"""Coordinates from any file, checked and brought into metres."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from earbit.errors import InputError
from earbit.files.hints import PositionHints
from earbit.files.limits import MAX_COORDINATE_M
from earbit.files.maps import utm
from earbit.files.maps.systems import WGS84, utm_system
from earbit.model.frame import Frame
from earbit.model.readings import Floats

# Names the file and the row or feature at an index, for a message.
Where = Callable[[int], str]

_GRID_SCALE_TOLERANCE = 0.01  # UTM is within a tenth of this
_NEARBY_DEGREES = 0.2  # about 20 km, which is wider than a site


@dataclass(frozen=True, eq=False)
class Points:
    xy: Floats
    """(N, 2) metres."""
    frame: Frame | None = None
    from_degrees: bool = False
    """The file had no metres of its own, so `xy` means nothing without `frame`."""
    notes: tuple[str, ...] = ()
    """What the user should be told, though nothing is wrong."""

    def in_frame(self, frame: Frame | None, source: object) -> Floats:
        """These points in a site's metres."""
        if frame is None and self.from_degrees:
            raise InputError(
                f"{source} has degrees, but the motes have only local metres; give x and y"
            )
        if frame is None or self.frame is None or frame == self.frame:
            return self.xy
        return np.column_stack(frame.to_xy(*self.frame.to_latlon(*self.xy.T)))


def from_degrees(lat: Floats, lon: Floats, where: Where, datums: Sequence[str] = ()) -> Points:
    """`datums` has each point's geographic system, if that may not be WGS 84."""
    wrong = ~((np.abs(lat) <= 90) & (lon >= -180) & (lon <= 360))
    if wrong.any():
        row = int(wrong.argmax())
        remedy = "if these are metres, head them x and y, or give --coordinates metres"
        if abs(lon[row]) <= 90 and abs(lat[row]) <= 180:
            remedy = "they look swapped: exchange them, or their headers"
        raise InputError(
            f"{where(row)}: latitude {lat[row]:.10g} and longitude {lon[row]:.10g} "
            f"are out of range; {remedy}"
        )
    for datum in set(datums) - {WGS84}:
        moved = Frame(datum).to_latlon(lon, lat)
        lat, lon = np.where(np.equal(datums, datum), moved, (lat, lon))
    frame = Frame.around(lat, lon)
    return Points(np.column_stack(frame.to_xy(lat, lon)), frame, from_degrees=True)


def from_metres(
    xy: Floats, hints: PositionHints, where: Where, datums: Sequence[str] = ()
) -> Points:
    """Local metres, or those of the grid that the hints name."""
    if hints.crs:
        return from_grid(xy, Frame(hints.crs), where)
    if hints.utm_zone:
        return from_utm(xy, [_given_zone(hints.utm_zone, xy[0, 1])] * len(xy), where, datums)
    huge = ~(np.abs(xy) <= MAX_COORDINATE_M).all(axis=1)
    if huge.any():
        raise InputError(f"{where(int(huge.argmax()))}: the position is too large to be metres")
    if hints.coordinates != "metres" and look_like_degrees(xy):
        raise InputError(
            f"{where(0)}: {xy[0, 0]:.10g}, {xy[0, 1]:.10g} look like degrees, not metres. Head the "
            "columns lat and lon, or give --coordinates degrees (x is the longitude) or "
            "--coordinates metres"
        )
    return Points(xy)


def from_utm(xy: Floats, zones: list[utm.Zone], where: Where, datums: Sequence[str] = ()) -> Points:
    """Each point has its own zone, and perhaps its own datum."""
    for row, (easting, northing) in enumerate(xy.tolist()):
        if not utm.in_range(easting, northing):
            swapped = "; they look swapped" if utm.in_range(northing, easting) else ""
            raise InputError(
                f"{where(row)}: easting {easting:.10g} and northing {northing:.10g} "
                f"are out of UTM's range{swapped}"
            )
    return from_grids(xy, list(map(utm_system, zones, datums or [WGS84] * len(xy))), where)


def from_grids(xy: Floats, systems: Sequence[str], where: Where) -> Points:
    """Each point has its own grid. All are brought into the first one's."""
    home, xy = Frame(systems[0]), xy.copy()
    for system in set(systems):
        rows = np.equal(systems, system)
        xy[rows] = Points(xy[rows], Frame(system)).in_frame(home, where(0))
    return from_grid(xy, home, where)


def from_grid(xy: Floats, frame: Frame, where: Where) -> Points:
    """A grid is kept if its unit is a metre on the ground, which Web Mercator's is not."""
    lat, lon = frame.to_latlon(*xy.T)
    local = from_degrees(lat, lon, where)
    steps = Points(xy[0] + np.eye(2), frame).in_frame(local.frame, where(0)) - local.xy[0]
    if np.abs(np.hypot(*steps.T) - 1).max() < _GRID_SCALE_TOLERANCE:
        return Points(xy, frame)
    return local


def look_like_degrees(xy: Floats) -> bool:
    """Whether most points huddle within a degree or so, away from the origin, with decimals."""
    if np.abs(xy).max() > 360 or not np.any(xy * 4 % 1):
        return False
    middle = np.sort(xy, axis=0)[len(xy) // 2]
    away = np.sort(np.hypot(*((xy - middle + 180) % 360 - 180).T))
    spread = away[len(xy) // 2]
    if spread == 0:
        return bool(np.any(np.abs(middle - middle.round(3)) > 1e-9))
    return bool(spread < 0.5 and np.hypot(*middle) > 8 * spread)


def are_degrees_of(xy: Floats, frame: Frame | None) -> bool:
    """Whether supposed metres of a site are really its degrees, in either order."""
    if frame is None or np.abs(xy).max() > 360:
        return False
    if not frame.is_local:  # no real place lies at the corner of a national grid
        return True
    middle = sorted(Frame(frame.crs).to_latlon(0.0, 0.0))
    return bool(np.allclose(np.sort(xy, axis=1), middle, rtol=0, atol=_NEARBY_DEGREES))


def _given_zone(text: str, northing_m: float) -> utm.Zone:
    zone = utm.parse_zone(text, northing_m)
    if zone is None:
        raise InputError(f"{text!r} is not a UTM zone; give 1 to 60 and a side, such as 12N")
    if zone.south is None:
        raise InputError(f"UTM zone {text!r} {hemisphere_remedy(zone)}")
    return zone


def hemisphere_remedy(zone: utm.Zone) -> str:
    return (
        "does not settle the hemisphere; "
        f"give --utm-zone {zone.number}north or --utm-zone {zone.number}south"
    )


def from_map(pairs: Floats, crs: str | None, hints: PositionHints, where: Where) -> Points:
    """A map file's (N, 2) coordinates, which are degrees unless the file or the user says not."""
    if hints.crs or hints.utm_zone or hints.coordinates == "metres":
        return from_metres(pairs, hints, where)
    if crs:
        return from_grid(pairs, Frame(crs), where)
    return from_degrees(pairs[:, 1], pairs[:, 0], where)
