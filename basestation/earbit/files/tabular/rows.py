"""Sifts a sheet's data from empty rows, # comments, units, totals, and other tables below it."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.tabular.columns import Column, Table
from earbit.files.tabular.numbers import parse_number
from earbit.files.tabular.sheets import Known, Sheet, is_header

PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"

_CHUNK_ROWS = 500  # few enough that a chunk is gone before the garbage collector looks at it
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "subtotal"})
_SUM_TOLERANCE = 1e-3  # a total may be shown with fewer digits than its parts
# South and west are no mere units: they change the sign.
_DEGREES = "(deg|degrees|°)([ _]?(n|e|north|east))?"
_UNIT = re.compile(
    rf"[(\[]?(m|metres|meters|{_DEGREES}|dd|°c|%|db|s|sec|min|units?|-|)[)\]]?", re.I
)
_DIGIT = re.compile(r"\d")


def data_chunks(
    source: Sheet, path: Path, keep_remarks: bool
) -> Iterator[tuple[NDArray[np.int32], list[tuple[str, ...]]]]:
    """Some rows at a time: their numbers and their cells by column.

    `keep_remarks` leaves comments and totals that look like records for `without_remarks`.
    """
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
            kept = [i for i, row in enumerate(rows) if not _is_filler(row, header, keep_remarks)]
            numbers = numbers[kept]
            fitted = (_fitted(rows[i], len(header), path, first + i) for i in kept)
            columns = list(zip(*fitted, strict=True))
        if columns:
            yield numbers, columns


def first_section(source: Sheet, is_known: Known, ended: list[int]) -> Iterator[list[str]]:
    """The rows up to an empty one that another header follows, perhaps under a title.

    That header's row number is added to `ended`.
    """
    held: list[list[str]] = []  # since an empty row, those with one cell or none
    for number, row in enumerate(source.rows, source.header_row + 1):
        filled = _filled(row)
        if len(filled) <= (1 if held else 0):
            held.append(row)
            continue
        if held and filled == _filled(source.header):
            held = [[] for _ in held]  # the same table goes on, under a subtitle
        elif held and is_header(filled, is_known):
            ended.append(number)
            return
        yield from (*held, row)
        held = []
    yield from held


def without_remarks(table: Table, first: Column, names: Column | None) -> Table:
    """Drop the rows that `first` marks as a comment or a total, unless that is a mote's name.

    It is one if it stands under `names`, and the row has its own value wherever all others have.
    """
    marked = np.array([_is_remark(value) for value in first.values], bool)[first.codes]
    if not marked.any():
        return table
    ordinary = table.subset(~marked)
    measures = [
        name
        for name, column in table.columns.items()
        if column is not first and all(map(_DIGIT.search, ordinary[name].values))
    ]
    sums = {name: _sum(ordinary[name]) for name in measures}
    for row in np.flatnonzero(marked).tolist():
        cells = {name: table[name].text(row) for name in measures}
        is_sum = first.text(row).lower() in _TOTALS and len(ordinary) > 1 and _agree(cells, sums)
        marked[row] = first is not names or is_sum or not all(map(_DIGIT.search, cells.values()))
        verdict = "is passed over as a remark" if marked[row] else "is taken for a mote"
        table.notes.append(f"{table.where(row)}: {first.text(row)[:60]!r} {verdict}.")
    return table.subset(~marked)


def _sum(column: Column) -> float:
    try:
        return float(column.numbers().sum())
    except InputError:
        return np.nan


def _agree(cells: dict[str, str], sums: dict[str, float]) -> bool:
    def readings(text: str) -> NDArray[np.float64]:
        return np.array([parse_number(text, mark) for mark in ".,"], float)

    close = [np.isclose(readings(cells[name]), sums[name], _SUM_TOLERANCE).any() for name in sums]
    return bool(close) and all(close)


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


def _is_remark(first_cell: str) -> bool:
    return first_cell.startswith("# ") or first_cell.lower() in _TOTALS


def _may_be_filler(first_cell: str, header: list[str]) -> bool:
    cell = first_cell.strip(PADDING)
    return not cell or cell[0] in "#`" or cell == header[0] or _is_remark(cell)


def _is_filler(row: list[str], header: list[str], keep_remarks: bool) -> bool:
    if row and not _may_be_filler(row[0], header):
        return False
    first, *others = cells = _stripped(row) or [""]
    if _is_remark(first):
        is_like_record = not any(cells[len(header) :]) and any(map(_DIGIT.search, others))
        return not (keep_remarks and is_like_record)
    # With other cells beside it, #7 is an id.
    return cells == header or (not any(others) and (not first or first.startswith(("#", "```"))))


def _is_units(cells: list[str]) -> bool:
    """One unit alone in the first cell may be a mote named m."""
    units = [cell for cell in cells if cell not in ("", "-")]
    return all(map(_UNIT.fullmatch, units)) and units != cells[:1]


def _fitted(row: list[str], width: int, path: Path, number: int) -> list[str]:
    if len(row) == width:
        return row
    if _filled(row[width:]):
        raise InputError(
            f"{path}, row {number}: it has {len(row)} cells, but the header has {width}; "
            "put quotation marks around any cell that holds the separator"
        )
    return row[:width] + [""] * (width - len(row))


def _filled(cells: Iterable[str]) -> list[str]:
    return list(filter(None, _stripped(cells)))


def _stripped(cells: Iterable[str]) -> list[str]:
    return [cell.strip(PADDING) for cell in cells]
