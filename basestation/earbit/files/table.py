"""The one reader of tables: delimited text and workbooks, as people save them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.limits import MAX_ROWS, MAX_TABLE_BYTES, read_bytes
from earbit.files.safe_text import from_spreadsheet
from earbit.files.tabular.columns import Column, Table
from earbit.files.tabular.rows import PADDING, data_chunks
from earbit.files.tabular.sheets import Sheet, open_sheet, simplified

# Column names, or each with the headers that it may have, the most trusted first.
Wanted = Sequence[str] | Mapping[str, Sequence[str]]


def read_table(
    path: str | Path, required: Wanted = (), optional: Wanted = (), sheet: str | None = None
) -> Table:
    """Read the wanted columns, whatever their case, order or unit in brackets.

    Titles above the header are passed over, as are the rows that `earbit.files.tabular.rows` lists.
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
    header = [" ".join(cell.strip(PADDING).split()) for cell in source.header]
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
    with_unit = [simplified(re.sub(r"[][()]", " ", name)) for name in header]  # "Level (dB)"
    for choice in choices:
        places = [place for place, name in enumerate(header) if name == choice]
        if not places and (key := simplified(choice)):
            places = [place for place, name in enumerate(simple) if name == key]
            places = places or [place for place, name in enumerate(with_unit) if name == key]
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
    for numbers, columns in data_chunks(source, path):
        if (total := total + len(numbers)) > max_rows:
            raise InputError(f"{path} is over the limit of {max_rows:,} rows")
        row_numbers.append(numbers)
        for place in places:
            chunk = map(code_of[place].__getitem__, columns[place])
            codes[place].append(np.fromiter(chunk, np.int32, len(numbers)))
    return np.concatenate(row_numbers), {
        place: (
            [from_spreadsheet(value.strip(PADDING)) for value in code_of[place]],
            np.concatenate(codes.pop(place)),
        )
        for place in places
    }
