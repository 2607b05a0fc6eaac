"""What a column's header says of its part in a position."""

import re
from itertools import pairwise

from earbit.files.hints import PositionHints
from earbit.files.maps.paired_column import PAIR_HEADERS
from earbit.files.maps.systems import find_system
from earbit.files.tabular.columns import Column
from earbit.files.tabular.headers import simplified, words

ZONE_HEADERS = ("utmzone", "zone", "gridzone", "zoneutm", "zonautm", "zona", "fuso", "huso")
SIDE_HEADERS = ("hemisphere", "hemi", "hemisferio", "ns")

_GRID = "{0} {0}m {1} {1}m utm{0} {0}utm utm{1} utm{2} {2}utm {3} {3}m {0}coord {0}coordinate "
_GRID += "coord{0} {0}pos pos{0} point{0} {0}metres {0}meters coordenada{0} {4} {2}"
GRID_HEADERS = {
    "x": _GRID.format("x", "easting", "e", "east", "este leste rechtswert").split(),
    "y": _GRID.format("y", "northing", "n", "north", "norte hochwert").split(),
}
_LATITUDE = "lat latitude latitud latitudine breite breitengrad lintang широта 纬度"
_LONGITUDE = "lon longitude lng long longitud longitudine lange langengrad bujur долгота 经度"
AXIS_WORDS = {"NS": _LATITUDE.split(), "EW": _LONGITUDE.split()}
# With these about it, the word of an axis still names the plain position.
_PLAIN = "(?:dd|d|deg|degrees?|dec|decimal|grados?|graus?|gps|wgs84)*"
PLAIN_AXIS = {
    axis: re.compile(f"{_PLAIN}({'|'.join(names)}){_PLAIN}[nsew]?")
    for axis, names in AXIS_WORDS.items()
}
PARTS = (
    "m|mm|(?:arc)?mins?|minutes?|minutos?|minuten|menit",
    "s|ss|(?:arc)?se[cg]s?|seconds?|segundos?|sekunden|detik",
)
ANY_SIDE = re.compile(r"hemi\w*|ns|e[wo]|(unnamed|column|v|x)?\d*")
UNITS_HEADER = re.compile(
    r"(xy?|y|coord\w*|pos\w*|grid|map|horizontal|linear)?(units?|unidad\w*|unites?|einheit)"
)
_SYSTEM_WORDS = {
    *("datum", "crs", "srs", "srid", "epsg", "wkid"),
    *("projection", "proyeccion", "projecao"),
}
_SYSTEM_HEADER = re.compile(
    r"(coord|ref|geodetic)\w*sys\w*|s[iy]stem\w*(coord|ref)\w*|spatialreference"
)
_KINDS_OF_SYSTEM = ("utm", "geographic", "latlon", "latlong", "local")  # which the values show too
_HEIGHT_WORDS = {"vertical", "vert", "height", "elevation", "altitude"}
_DATE = re.compile(r"\d+[-./]\w+[-./]\d*.*|\d{8}")  # "Datum" is the date in German and Dutch


def named_columns(hints: PositionHints) -> dict[str, list[str]]:
    """The columns that the user has named, to be required of `parse_table`."""
    return {axis: [name] for axis, name in (("x", hints.x_column), ("y", hints.y_column)) if name}


def is_position(header: str) -> bool:
    """Whether a column with this header alone would be taken for coordinates."""
    name = simplified(header)
    is_axis = any(pattern.fullmatch(name) for pattern in PLAIN_AXIS.values())
    return is_axis or name in (*GRID_HEADERS["x"], *GRID_HEADERS["y"], *PAIR_HEADERS)


def names_axis(header: str, axis: str) -> bool:
    """Whether the header names this axis, and not the other one too."""
    said = words(header)
    named = [
        letters
        for letters, pattern in PLAIN_AXIS.items()
        if any(map(pattern.fullmatch, [simplified(header), *said]))
        or re.fullmatch(f"({'|'.join(AXIS_WORDS[letters])})({'|'.join(PARTS)})", "".join(said))
    ]
    return named == [axis]


def part_of_angle(column: Column, axis: str) -> int | None:
    """0 for a column of minutes, and 1 for one of seconds."""
    name, names = "".join(words(column.name)), "|".join(AXIS_WORDS[axis])
    for rank, (part, marks) in enumerate(
        zip(PARTS, ("'\u2032\u2019", '"\u2033\u201d'), strict=True)
    ):
        is_marked = "°" not in column.name and column.name.rstrip(")]").endswith(tuple(marks))
        if is_marked or re.fullmatch(rf"(gps)?({names})?(dec|decimal)?({part})({names})?\d?", name):
            return rank
    return None


def titled_datum(titles: list[str]) -> str | None:
    """What follows "Datum:" above the header, in the same cell or the next, if it is no date."""
    parts = [part.strip() for title in titles for part in re.split("[:=]", title) if part.strip()]
    named = (text for label, text in pairwise(parts) if words(label)[-1:] == ["datum"])
    return next((text for text in named if text[0].isalpha()), None)


def states_system(column: Column) -> bool:
    said, values = set(words(column.name)), column.filled()
    if said & _HEIGHT_WORDS or simplified(column.name) in ZONE_HEADERS:
        return False
    if all(_DATE.fullmatch(value) or simplified(value) in _KINDS_OF_SYSTEM for value in values):
        return False
    if said & _SYSTEM_WORDS or _SYSTEM_HEADER.fullmatch(simplified(column.name)):
        return not any(names_axis(column.name, axis) for axis in PLAIN_AXIS)
    return all(map(find_system, values))
