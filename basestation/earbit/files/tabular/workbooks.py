"""The cells of xlsx, xls and ods files."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path

from earbit.errors import InputError
from earbit.files.limits import MAX_DOCUMENT_BYTES, MAX_TABLE_BYTES, check_size

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods, and xls

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)><(?!/)')
# Calamine holds the whole rectangle round a sheet's cells, at 32 bytes for each empty one.
_MOST_EMPTY_CELLS = 2_000_000
_EMPTY_PER_FILLED = 10  # a large table may have this many besides


def read_workbook(data: bytes, path: Path, sheet_name: str | None) -> dict[str, list[list]]:
    """The rows of each sheet, or of the one that is named."""
    from python_calamine import CalamineError, CalamineWorkbook

    check_size(path, len(data), MAX_DOCUMENT_BYTES)
    with suppress(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):  # calamine says why
        _refuse_stray_cells(data, path)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet_name is not None and sheet_name not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet_name!r}, only {book.sheet_names}")
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in ([sheet_name] if sheet_name else book.sheet_names)
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error


def as_text(rows: Iterable[Iterable[object]]) -> Iterator[list[str]]:
    for row in rows:
        yield [str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row]


def _refuse_stray_cells(data: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(path, sum(part.file_size for part in archive.infolist()), MAX_TABLE_BYTES)
        for part in archive.infolist():
            if part.filename.startswith("xl/worksheets/"):
                cells = _FILLED_CELL.findall(archive.open(part).read(part.file_size))
                _check_spread(cells, path)


def _check_spread(cells: list[tuple[bytes, bytes]], path: Path) -> None:
    """`cells` holds the letters and the number of each, row by row."""
    if not cells:
        return
    lowest, rightmost = cells[-1], max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    width = reduce(lambda number, letter: 26 * number + letter - ord("@"), rightmost[0], 0)
    if width * int(lowest[1]) > _MOST_EMPTY_CELLS + _EMPTY_PER_FILLED * len(cells):
        names = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, rightmost)))
        raise InputError(
            f"{path}: a sheet reaches to {names}, far beyond its table; delete the stray cell"
        )
