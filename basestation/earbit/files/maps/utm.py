"""UTM zones as people write them."""

import re
from typing import NamedTuple

_ZONE = re.compile(r"(?:UTM)?(?:ZONE)?(\d{1,2})(?:\.0)?(NORTH|SOUTH|[C-HJ-NP-X])?")
# Latitude band S spans 32 to 40 degrees north, and so these northings.
_BAND_S_M = (3_530_000, 4_440_000)


class Zone(NamedTuple):
    number: int
    south: bool | None
    """None if the text does not settle the hemisphere."""


def parse_zone(text: str, northing_m: float) -> Zone | None:
    """Read 12, 12N, 12U or 12 south. The northing tells the two meanings of S apart if it can."""
    match = _ZONE.fullmatch("".join(text.upper().split()))
    if match is None or not 1 <= int(match[1]) <= 60:
        return None
    number, side = int(match[1]), match[2]
    if side is None or (side == "S" and _BAND_S_M[0] < northing_m < _BAND_S_M[1]):
        return Zone(number, None)
    return Zone(number, side in ("SOUTH", "S") or side < "N")


def in_range(easting_m: float, northing_m: float) -> bool:
    return 100_000 <= easting_m <= 900_000 and 0 <= northing_m <= 10_000_000
