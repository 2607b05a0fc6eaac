"""The one reader of tables: delimited text and workbooks, as people save them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.limits import MAX_ROWS, MAX_TABLE_BYTES, read_bytes
from earbit.files.safe_text import from_spreadsheet
from earbit.files.tabular.columns import Column, Table
from earbit.files.tabular.headers import describe_header, matching, simplified
from earbit.files.tabular.rows import PADDING, data_chunks, first_section, without_remarks
from earbit.files.tabular.sheets import Known, Sheet, open_sheet

# Column names, or each with the headers that it may have, the most trusted first.
Wanted = Sequence[str] | Mapping[str, Sequence[str]]


def read_table(
    path: str | Path,
    required: Wanted = (),
    optional: Wanted = (),
    sheet: str | None = None,
    ids: str | None = None,
) -> Table:
    """Read the wanted columns, whatever their case, order or unit in brackets.

    Titles above the header are passed over, as are the rows that `earbit.files.tabular.rows` lists.
    In the column `ids`, "Total" or "# 5" may be a name.
    """
    path = Path(path)
    return parse_table(read_bytes(path, MAX_TABLE_BYTES), path, required, optional, sheet, ids=ids)


def parse_table(
    data: bytes,
    path: Path,
    required: Wanted = (),
    optional: Wanted = (),
    sheet: str | None = None,
    max_rows: int = MAX_ROWS,
    ids: str | None = None,
    matters: Known | None = None,
) -> Table:
    """`read_table` for bytes already read from `path`.

    A caller that will look at every column gives `matters`, which knows the headers that it hopes
    for. It gets them all as `in_order`, down to the start of any other table.
    """
    headers = {**_with_headers(required), **_with_headers(optional)}
    known = {simplified(header) for choices in headers.values() for header in choices} - {""}

    def is_known(cell: str) -> bool:
        return simplified(cell) in known or bool(matters and matters(cell))

    source = open_sheet(data, path, is_known, sheet)
    header = [" ".join(cell.strip(PADDING).split()) for cell in source.header]
    found = {name: matching(header, choices) for name, choices in headers.items()}
    for name in required:
        if not found[name]:
            raise InputError(
                f"{path}, row {source.header_row}: no column is headed {headers[name][0]!r}; "
                f"the header has {describe_header(header)}"
            )
    places = set(chain(*found.values()))
    ended: list[int] = []
    if matters:
        found |= {f"column {i + 1}": [i] for i, name in enumerate(header) if matters(name)}
        places = set(range(len(header)))
        source = replace(source, rows=first_section(source, is_known, ended))
    row_numbers, encoded = _encode(source, path, places, max_rows)
    table = Table(path, header, row_numbers, source.delimiter, list(chain(*source.titles)))
    table.notes += [f"{path}, row {row}: another table starts, and is not read." for row in ended]
    columns = {place: Column(table, header[place], *encoded[place]) for place in sorted(places)}
    table.columns = {name: _agreed(columns, twins) for name, twins in found.items() if twins}
    table.in_order = list(columns.values()) if matters else []
    return (
        without_remarks(table, columns[0], table.columns.get(ids or "")) if 0 in places else table
    )


def _with_headers(wanted: Wanted) -> Mapping[str, Sequence[str]]:
    return wanted if isinstance(wanted, Mapping) else {name: [name] for name in wanted}


def _agreed(columns: dict[int, Column], places: list[int]) -> Column:
    """The first of the columns that have the same header, if they have the same values too."""
    first = columns[places[0]]
    for place in places[1:]:
        if columns[place].texts() != first.texts():
            raise InputError(
                f"{first.table.path}: columns {places[0] + 1} and {place + 1} are both headed "
                f"{first.name!r}, and their values differ; rename or remove one"
            )
    return first


def _encode(
    source: Sheet, path: Path, places: set[int], max_rows: int
) -> tuple[NDArray[np.int32], dict[int, tuple[list[str], NDArray[np.int32]]]]:
    """The row numbers, and for each column its distinct values and each cell's code."""
    nothing = np.empty(0, np.int32)
    code_of: dict[int, dict[str, int]] = {place: defaultdict(count().__next__) for place in places}
    codes = {place: [nothing] for place in places}
    row_numbers = [nothing]
    total = 0
    for numbers, columns in data_chunks(source, path, keep_remarks=0 in places):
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
