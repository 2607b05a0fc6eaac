"""Turns a file's bytes into text."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from earbit.files.limits import MAX_DOCUMENT_BYTES, read_bytes


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    return decode(read_bytes(path, limit))


def decode(data: bytes) -> str:
    """By the byte-order mark, or else as editors and spreadsheets save, the likelier first."""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
