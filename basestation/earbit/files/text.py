"""Turns a file's bytes into text."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from earbit.errors import InputError
from earbit.files.limits import MAX_DOCUMENT_BYTES, read_bytes

# What editors and spreadsheets save, the likeliest first. Ranking by how much the text resembles
# a language would misread short tables, so only this order counts. The codecs drop a BOM.
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_32": "utf-32", "utf_16": "utf-16", "cp1252": "cp1252"}


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: Path) -> str:
    return data.decode(encoding_of(data, path))


def encoding_of(data: bytes, path: Path) -> str:
    readings = from_bytes(
        data, cp_isolation=[*_ENCODINGS], threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8")
    return _ENCODINGS[min((reading.encoding for reading in readings), key=[*_ENCODINGS].index)]
