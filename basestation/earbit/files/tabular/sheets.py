"""Finds the header in delimited text or a workbook, and yields the rows below it as text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from earbit.errors import InputError
from earbit.files.limits import MAX_DOCUMENT_BYTES, check_size
from earbit.files.text import decode

_DELIMITERS = ",;\t| "
_HEADER_SEARCH_ROWS = 100  # bounds the titles and notes above a header
_HEADER_SEARCH_CHARACTERS = 100_000  # bounds the text that is parsed once for each delimiter
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods, and xls
_BRACKETED = re.compile(r"[(\[].*?[)\]]", re.DOTALL)


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    header_row: int
    """Counted from 1, as a spreadsheet does."""
    rows: Iterator[list[str]]
    delimiter: str = ""
    """Empty for a workbook."""


def simplified(name: str) -> str:
    """A column's name without case, spaces, punctuation or a unit in brackets."""
    name = _BRACKETED.sub("", unicodedata.normalize("NFKC", name[:200]))
    return "".join(filter(str.isalnum, name.casefold()))


def open_sheet(data: bytes, path: Path, wanted: Set[str], sheet_name: str | None) -> Sheet:
    """The table in `data`. Its header is the early row with the most `wanted` simplified names."""
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _from_workbook(data, path, wanted, sheet_name)
    return _from_text(data, path, wanted)


def _from_text(data: bytes, path: Path, wanted: Set[str]) -> Sheet:
    # StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(decode(data).encode()), "utf-8", newline="")
    start = lines.read(_HEADER_SEARCH_CHARACTERS)
    lines.seek(0)
    found = {
        delimiter: _find_header(_reader(io.StringIO(start, newline=""), delimiter), wanted)
        for delimiter in _DELIMITERS
    }
    # Spaces also part the words of a title, so they count only when nothing else fits.
    delimiter = max(_DELIMITERS[:-1], key=lambda candidate: found[candidate][0])
    if found[delimiter][0] == 0 and found[" "][0] > 1:
        delimiter = " "
    _, number = found[delimiter]
    if number == 0:
        raise InputError(f"{path} is empty")
    try:
        *_, header = islice(_reader(lines, delimiter), number)
    except csv.Error as error:
        raise InputError(f"{path}, row {number}: this is not a table's header ({error})") from error
    # Strict, so that an unclosed quote cannot swallow the rows after it.
    return Sheet(header, number, _reader(lines, delimiter, strict=True), delimiter)


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _from_workbook(data: bytes, path: Path, wanted: Set[str], sheet_name: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    check_size(path, len(data), MAX_DOCUMENT_BYTES)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet_name is not None and sheet_name not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet_name!r}, only {book.sheet_names}")
        cells = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in ([sheet_name] if sheet_name else book.sheet_names)
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error
    found = {name: _find_header(_as_text(rows), wanted) for name, rows in cells.items()}
    found = {name: place for name, place in found.items() if place[1]}
    if not found:
        raise InputError(f"{path} is empty")
    most = max(score for score, _ in found.values())
    name, *rivals = (name for name, (score, _) in found.items() if score == most)
    if rivals and most:
        raise InputError(
            f"{path}: the sheets {name!r} and {rivals[0]!r} could both be meant; "
            "keep one, or name it (for positions, with --sheet)"
        )
    number = found[name][1]
    rows = _as_text(cells[name][number - 1 :])
    return Sheet(next(rows), number, rows)


def _as_text(rows: Iterable[Iterable[object]]) -> Iterator[list[str]]:
    for row in rows:
        yield [str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row]


def _find_header(rows: Iterable[list[str]], wanted: Set[str]) -> tuple[int, int]:
    """How many wanted names the best row has, and its number, which is 0 if all rows are blank."""
    best = (0, 0)
    for number, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS), 1):
        score = len(wanted & set(map(simplified, row)))
        if score > best[0] or (best[1] == 0 and "".join(row).strip()):
            best = (score, number)
    return best
