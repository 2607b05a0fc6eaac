"""Sifts a sheet's data from empty rows, # comments, units, totals and repeats of the header."""

import csv
import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.tabular.sheets import Sheet

PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"

_CHUNK_ROWS = 500  # few enough that a chunk is gone before the garbage collector looks at it
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "subtotal"})
# South and west are no mere units: they change the sign.
_DEGREES = "(deg|degrees|°)([ _]?(n|e|north|east))?"
_UNIT = re.compile(rf"[(\[]?(m|metres|meters|{_DEGREES}|dd|°c|%|db|s|units?|-|)[)\]]?", re.I)


def data_chunks(
    source: Sheet, path: Path
) -> Iterator[tuple[NDArray[np.int32], list[tuple[str, ...]]]]:
    """Some rows at a time: their numbers and their cells by column."""
    header = _stripped(source.header)
    for first in count(source.header_row + 1, _CHUNK_ROWS):
        rows = _next_rows(source, path, first)
        if not rows:
            return
        if first == source.header_row + 1 and _is_units(_stripped(rows[0])):
            rows[0] = []
        numbers = np.arange(first, first + len(rows), dtype=np.int32)
        columns = list(zip(*rows, strict=True)) if set(map(len, rows)) == {len(header)} else []
        if not columns or any(_may_be_filler(cell, header) for cell in set(columns[0])):
            kept = [i for i, row in enumerate(rows) if not _is_filler(row, header)]
            numbers = numbers[kept]
            fitted = (_fitted(rows[i], len(header), path, first + i) for i in kept)
            columns = list(zip(*fitted, strict=True))
        if columns:
            yield numbers, columns


def _next_rows(source: Sheet, path: Path, first: int) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(islice(source.rows, _CHUNK_ROWS))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {first + len(rows)}: a quotation mark is unpaired, "
            f"or a cell is too long ({error})"
        ) from error
    return rows


def _may_be_filler(first_cell: str, header: list[str]) -> bool:
    cell = first_cell.strip(PADDING)
    return not cell or cell[0] in "#`" or cell == header[0] or cell.lower() in _TOTALS


def _is_filler(row: list[str], header: list[str]) -> bool:
    if row and not _may_be_filler(row[0], header):
        return False
    first, *others = _stripped(row) or [""]
    if first.startswith("# ") or first.lower() in _TOTALS or [first, *others] == header:
        return True
    # With other cells beside it, #7 is an id.
    return not any(others) and (not first or first.startswith(("#", "```")))


def _is_units(cells: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, cells)) and sum(cell not in ("", "-") for cell in cells) > 1


def _fitted(row: list[str], width: int, path: Path, number: int) -> list[str]:
    if len(row) == width:
        return row
    if any(_stripped(row[width:])):
        raise InputError(
            f"{path}, row {number}: it has {len(row)} cells, but the header has {width}; "
            "put quotation marks around any cell that holds the separator"
        )
    return row[:width] + [""] * (width - len(row))


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip(PADDING) for cell in cells]
