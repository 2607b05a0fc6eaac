"""Turns a file's bytes into text."""

from pathlib import Path

from charset_normalizer import from_bytes

from earbit.errors import InputError
from earbit.files.limits import MAX_DOCUMENT_BYTES, read_bytes

# What editors and spreadsheets save. Guessing among all code pages misreads short files.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: Path) -> str:
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8")
    return str(match)
