"""Coordinate systems and datums as people name them. Each is given as text that PROJ knows."""

import re
from functools import cache
from typing import Any

from earbit.errors import InputError
from earbit.files.maps.utm import Zone, parse_zone
from earbit.files.tabular.headers import words
from earbit.model.frame import Frame

WGS84 = "EPSG:4326"

_CODE = re.compile(r"\b(?:EPSG|SRID)\W{0,3}(\d{4,5})\b", re.I)
_ZONE = re.compile(r"UTM\W*(?:zon[ea]\W*)?(\d{1,2} ?(?:north|south|[a-z]))(?![a-z])", re.I)
_YEAR = re.compile(r"(?:19|20)?\d\d")
_NAME_WORDS = 3  # before the year, as in Chatham Islands 1979


def find_system(text: str) -> str | None:
    """The system that a header, title or cell mentions: by code, or by a datum with its year."""
    if code := _CODE.search(text):
        return f"EPSG:{code[1]}"
    said = words(text)
    names = [
        _key(said[start : end + 1])
        for end in range(len(said))
        for start in range(max(0, end - _NAME_WORDS), end)
        if _YEAR.fullmatch(said[end]) and said[start].isalpha()
    ]
    names += _initials(said)
    datum = next(filter(None, map(_datum, names)), None)
    zone = (match := _ZONE.search(text)) and parse_zone(match[1], 0)
    # S may be a band north of the equator, except in a name such as "WGS 84 / UTM zone 21S".
    if zone and match and (match[1][-1].upper() != "S" or "/ UTM" in text):
        return utm_system(zone, datum or WGS84)
    return datum


def parse_system(text: str) -> str | None:
    """The system in a cell that is known to hold one, where a bare code or name will do."""
    if code := re.fullmatch(r"(\d{4,5})(\.0)?", text):  # pandas adds the decimal
        return f"EPSG:{code[1]}"
    return find_system(text) or _datum(_key(words(text)))


def agreed_system(*systems: str) -> str | None:
    """The one that says most, as a grid does beside its datum. None if they disagree."""
    best = max(systems, key=is_grid)
    others = set(systems) - {best}
    return None if any(is_grid(s) or _crs(s).datum != _crs(best).datum for s in others) else best


@cache
def utm_system(zone: Zone, datum: str) -> str:
    if datum == WGS84:
        return Frame.utm(zone.number, bool(zone.south)).crs
    from pyproj.crs import ProjectedCRS
    from pyproj.crs.coordinate_operation import UTMConversion

    grid = ProjectedCRS(UTMConversion(str(zone.number), "NS"[bool(zone.south)]), geodetic_crs=datum)
    return grid.to_wkt()


@cache
def is_grid(system: str) -> bool:
    return system != WGS84 and not _crs(system).is_geographic


def is_in_metres(system: str) -> bool:
    """Whether x and y are taken for metres under this system."""
    return not is_grid(system) or _crs(system).axis_info[0].unit_conversion_factor == 1


def datum_of(system: str) -> str:
    """That of degrees in a file with this system. Beside a grid they are a GPS unit's."""
    return WGS84 if is_grid(system) else system


@cache
def _crs(system: str) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS(system)
    except CRSError as error:
        raise InputError(f"{system!r} is not a coordinate system that PROJ knows") from error


def _key(name: list[str]) -> str:
    """The same for NAD27 and NAD 1927."""
    return "".join(word[-2:] if _YEAR.fullmatch(word) else word for word in name)


def _initials(said: list[str]) -> list[str]:
    """Keys for a name in full, longest first: North American Datum of 1927 is nad27."""
    year = next((at for at, word in enumerate(said) if _YEAR.fullmatch(word)), 0)
    if not {"datum", "system"} & set(said[:year]):
        return []
    letters = [word[0] for word in said[:year] if word not in ("of", "the")]
    return [_key([*letters[start:], said[year]]) for start in range(len(letters) - 1)]


def _datum(key: str) -> str | None:
    return WGS84 if key == "wgs84" else _datums().get(key)


@cache
def _datums() -> dict[str, str]:
    from pyproj.database import query_crs_info
    from pyproj.enums import PJType

    known = query_crs_info("EPSG", PJType.GEOGRAPHIC_2D_CRS)
    return {_key(words(system.name)): f"EPSG:{system.code}" for system in known}
