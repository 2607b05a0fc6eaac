"""The one reader of tables: delimited text and workbooks, as people save them."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.columns import Column, Table
from earbit.files.limits import MAX_ROWS, MAX_TABLE_BYTES, read_bytes
from earbit.files.safe_text import from_spreadsheet
from earbit.files.sheets import Sheet, open_sheet, simplified

# Column names, or each with the headers that it may have, the most trusted first.
Wanted = Sequence[str] | Mapping[str, Sequence[str]]

_CHUNK_ROWS = 500  # few enough that a chunk is gone before the garbage collector looks at it
_PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"


def read_table(
    path: str | Path, required: Wanted = (), optional: Wanted = (), sheet: str | None = None
) -> Table:
    """Read the wanted columns, whatever their case, order or unit in brackets.

    Titles above the header, empty rows, # comments and repeats of the header are passed over.
    """
    path = Path(path)
    return parse_table(read_bytes(path, MAX_TABLE_BYTES), path, required, optional, sheet)


def parse_table(
    data: bytes,
    path: Path,
    required: Wanted = (),
    optional: Wanted = (),
    sheet: str | None = None,
    max_rows: int = MAX_ROWS,
) -> Table:
    """`read_table` for bytes already read from `path`."""
    headers = {**_with_headers(required), **_with_headers(optional)}
    known = {simplified(header) for choices in headers.values() for header in choices} - {""}
    source = open_sheet(data, path, known, sheet)
    header = [" ".join(cell.strip(_PADDING).split()) for cell in source.header]
    found = {name: _find_column(header, choices, path) for name, choices in headers.items()}
    for name in required:
        if found[name] is None:
            raise InputError(
                f"{path}, row {source.header_row}: no column is headed {headers[name][0]!r}; "
                f"the header has {describe_header(header)}"
            )
    places = {name: place for name, place in found.items() if place is not None}
    row_numbers, encoded = _encode(source, path, set(places.values()), max_rows)
    table = Table(path, header, row_numbers, source.delimiter)
    for name, place in places.items():
        table.columns[name] = Column(table, header[place], *encoded[place])
    return table


def describe_header(header: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in header[:20])


def _with_headers(wanted: Wanted) -> Mapping[str, Sequence[str]]:
    return wanted if isinstance(wanted, Mapping) else {name: [name] for name in wanted}


def _find_column(header: list[str], choices: Sequence[str], path: Path) -> int | None:
    simple = [simplified(name) for name in header]
    for choice in choices:
        places = [place for place, name in enumerate(header) if name == choice]
        if not places and (key := simplified(choice)):
            places = [place for place, name in enumerate(simple) if name == key]
        if len(places) > 1 and choice:
            raise InputError(
                f"{path}: columns {places[0] + 1} and {places[1] + 1} are both headed "
                f"{choice!r}; rename or remove one"
            )
        if places:
            return places[0]
    return None


def _encode(
    source: Sheet, path: Path, places: set[int], max_rows: int
) -> tuple[NDArray[np.int32], dict[int, tuple[list[str], NDArray[np.int32]]]]:
    """The row numbers, and for each column its distinct values and each cell's code."""
    nothing = np.empty(0, np.int32)
    code_of: dict[int, dict[str, int]] = {place: defaultdict(count().__next__) for place in places}
    codes = {place: [nothing] for place in places}
    row_numbers = [nothing]
    total = 0
    for numbers, columns in _chunks(source, path):
        if (total := total + len(numbers)) > max_rows:
            raise InputError(f"{path} is over the limit of {max_rows:,} rows")
        row_numbers.append(numbers)
        for place in places:
            chunk = map(code_of[place].__getitem__, columns[place])
            codes[place].append(np.fromiter(chunk, np.int32, len(numbers)))
    return np.concatenate(row_numbers), {
        place: (
            [from_spreadsheet(value.strip(_PADDING)) for value in code_of[place]],
            np.concatenate(codes.pop(place)),
        )
        for place in places
    }


def _chunks(source: Sheet, path: Path) -> Iterator[tuple[NDArray[np.int32], list[tuple[str, ...]]]]:
    """Some rows at a time: their numbers and their cells by column."""
    width = len(source.header)
    for first in count(source.header_row + 1, _CHUNK_ROWS):
        rows: list[list[str]] = []
        try:
            rows.extend(islice(source.rows, _CHUNK_ROWS))
        except csv.Error as error:
            raise InputError(
                f"{path}, row {first + len(rows)}: a quotation mark is unpaired, "
                f"or a cell is too long ({error})"
            ) from error
        if not rows:
            return
        numbers = np.arange(first, first + len(rows), dtype=np.int32)
        columns = list(zip(*rows, strict=True)) if set(map(len, rows)) == {width} else []
        if not columns or any(_may_be_filler(cell, source.header) for cell in set(columns[0])):
            kept = [i for i, row in enumerate(rows) if not _is_filler(row, source.header)]
            numbers = numbers[kept]
            fitted = (_fitted(rows[i], width, path, first + i) for i in kept)
            columns = list(zip(*fitted, strict=True))
        if columns:
            yield numbers, columns


def _may_be_filler(first_cell: str, header: list[str]) -> bool:
    cell = first_cell.strip(_PADDING)
    return not cell or cell.startswith("#") or cell == header[0].strip(_PADDING)


def _is_filler(row: list[str], header: list[str]) -> bool:
    """Whether the row is empty, a comment or the header again. An id may be like #7."""
    cells = [cell.strip(_PADDING) for cell in row]
    if not any(cells):
        return True
    if cells[0].startswith("#"):
        return cells[0].startswith("# ") or not any(cells[1:])
    return cells == [name.strip(_PADDING) for name in header]


def _fitted(row: list[str], width: int, path: Path, number: int) -> list[str]:
    if any(cell.strip(_PADDING) for cell in row[width:]):
        raise InputError(
            f"{path}, row {number}: it has {len(row)} cells, but the header has {width}; "
            "put quotation marks around any cell that holds the separator"
        )
    return row[:width] + [""] * (width - len(row))
