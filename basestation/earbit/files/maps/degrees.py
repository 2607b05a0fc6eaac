"""Latitudes and longitudes as people and GPS units write them."""

import math
import re

from earbit.files.tabular.numbers import FULL_WIDTH, MISSING

_PART = r"(\d+(?:\.\d*)?|\.\d+)"
_SEXAGESIMAL = re.compile(
    rf"([NSEW]?)\s*([+-]?){_PART}"
    rf"(?:(?:\s*[°º˚:D]\s*|\s+){_PART}(?:(?:\s*[':]\s*|\s+){_PART})?)?"
    r"\s*[°º˚'\"]{0,2}\s*([NSEW]?)"
)
_MARKS = str.maketrans(",\u2212\u2013\u2032\u2019\u2033\u201d\xa0", ".--''\"\" ")
_LONGEST = 40  # characters, which bounds the pattern's backtracking


def parse_degrees(text: str, letters: str) -> float | None:
    """Read -111.85, 111,85 W, W111 51.0 or 111°51'00"W. `letters` is "NS" or "EW".

    Gives NaN for a missing value, and None for anything else.
    """
    if text.lower() in MISSING:
        return math.nan
    if len(text) > _LONGEST:
        return None
    text = text.upper().translate(FULL_WIDTH).translate(_MARKS)
    if re.fullmatch(r"[+-]?[\d.]+E[+-]?\d{1,2}", text) and text.count(".") <= 1:
        return float(text) if text.lstrip("+-.")[0].isdigit() else None
    match = _SEXAGESIMAL.fullmatch(text)
    if match is None:
        return None
    before, sign, whole, minutes, seconds, after = match.groups("")
    letter = before + after
    if letter not in ("", *letters) or (sign == "-" and letter == letters[0]):
        return None
    if (minutes and "." in whole) or (seconds and "." in minutes):
        return None
    parts = [float(part or 0) for part in (whole, minutes, seconds)]
    if max(parts[1:]) >= 60:
        return None
    degrees = parts[0] + parts[1] / 60 + parts[2] / 3600
    return -degrees if sign == "-" or letter in ("S", "W") else degrees
