"""Brings a new position, typed or from a file, into a site's metres, and checks that it fits."""

from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.degrees import parse_degrees
from earbit.files.hints import PositionHints
from earbit.files.points import are_degrees_of, from_degrees, from_metres
from earbit.files.positions import FAR_REMEDY, is_far, read_positions
from earbit.geo import Frame
from earbit.site.roster import Place, Roster


def from_file(roster: Roster, path: Path, hints: PositionHints) -> tuple[list[Place], Frame | None]:
    """The places, and the file's own frame."""
    positions = read_positions(path, hints)
    xy = positions.in_frame(roster.frame, path)
    places = [(mote_id, x, y) for mote_id, (x, y) in zip(positions.ids, xy.tolist(), strict=True)]
    return places, positions.frame


def at_metres(roster: Roster, mote_id: str, x: float, y: float, hints: PositionHints) -> Place:
    if hints.coordinates != "metres" and are_degrees_of(np.array([[x, y]]), roster.frame):
        raise InputError(
            f"{x}, {y} look like degrees; give --lat and --lon, or --coordinates metres"
        )
    if hints.crs or hints.utm_zone:
        point = from_metres(np.array([[x, y]]), hints, lambda _: f"mote {mote_id!r}")
        x, y = point.in_frame(roster.frame, f"mote {mote_id!r}")[0].tolist()
    return mote_id, x, y


def at_degrees(roster: Roster, mote_id: str, lat: str, lon: str) -> Place:
    north, east = parse_degrees(lat.strip(), "NS"), parse_degrees(lon.strip(), "EW")
    if north is None or east is None:
        raise InputError(f"{lat!r}, {lon!r} are not a latitude and a longitude")
    point = from_degrees(np.array([north]), np.array([east]), lambda _: f"mote {mote_id!r}")
    x, y = point.in_frame(roster.frame, f"mote {mote_id!r}")[0].tolist()
    return mote_id, x, y


def refuse_far(roster: Roster, places: list[Place]) -> None:
    if len(roster.motes) < 2:
        return
    middle = np.median(roster.positions, axis=0)
    radius_m = np.hypot(*(roster.positions - middle).T).max()
    for mote_id, x, y in places:
        distance_m = np.hypot(x - middle[0], y - middle[1])
        if is_far(distance_m, radius_m):
            raise InputError(f"mote {mote_id!r} would be {distance_m / 1000:,.1f} {FAR_REMEDY}")
