"""Both coordinates in one cell: a GIS program's WKT, a survey form's point, or a pasted pair."""

import re
from dataclasses import replace

import numpy as np

from earbit.errors import InputError
from earbit.files.maps.points import look_like_degrees
from earbit.files.tabular.columns import Column
from earbit.files.tabular.headers import simplified

PAIR_HEADERS = ("wkt", "geometry", "geom", "latlon", "latlong", "latlng", "lonlat", "coordinates")

_NUMBER = r"([+-]?\d+(?:\.\d*)?)"
_WKT = re.compile(rf"(?:SRID=\d+;)?(?:MULTI)?POINT ?Z?M? ?\(+ ?{_NUMBER} +{_NUMBER}[^,]*\)", re.I)
# ODK and KoboToolbox: latitude, longitude, altitude and accuracy.
_GEOPOINT = re.compile(rf"{_NUMBER} {_NUMBER} [\d.-]+ [\d.]+")
_PAIR = re.compile(r"[(\[]?([+-]?\d+\.\d+)[,; ]+([+-]?\d+\.\d+)[)\]]?")


def split_pairs(column: Column) -> list[Column]:
    """Columns headed lat and lon, or x and y, and any SRID. Nothing if the cells are no pairs."""
    texts = [" ".join(value.split()) for value in column.values]
    form = next((f for f in (_WKT, _GEOPOINT, _PAIR) if any(map(f.fullmatch, texts))), None)
    if form is None:
        return []
    matches = list(map(form.fullmatch, texts))
    wrong = np.array([not match for match in matches])[column.codes] & ~column.missing()
    if wrong.any():
        raise column.error(int(wrong.argmax()), "is not a point like the others")
    halves = [[match[index] if match else "" for match in matches] for index in (1, 2)]
    if form is _WKT:
        xy = np.array([match.groups() for match in matches if match], float)
        names = ["lon", "lat"] if look_like_degrees(xy) else ["x", "y"]
    else:
        names = ["lat", "lon"] if form is _GEOPOINT else _order_in_header(column)
    if any(text.upper().startswith("SRID=") for text in texts):
        names, halves = [*names, "srid"], [*halves, [v.partition(";")[0] for v in texts]]
    return [replace(column, name=n, values=half) for n, half in zip(names, halves, strict=True)]


def _order_in_header(column: Column) -> list[str]:
    name = simplified(column.name.replace("(", " "))
    if re.search("lat.*l(on|ng)", name):
        return ["lat", "lon"]
    if re.search("l(on|ng).*lat", name):
        return ["lon", "lat"]
    raise InputError(
        f"{column.table.path}: {column.name!r} holds pairs, but which is the latitude? "
        "Head it 'lat lon' or 'lon lat'"
    )
