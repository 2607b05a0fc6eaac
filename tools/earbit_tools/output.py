"""Results on standard output, as `--format table|csv|jsonl`."""

import io
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, TextIO

import click

from earbit.files.records import CsvWriter, Record, cell_text, flat_rows, json_text, place_columns
from earbit.files.safe_text import printable

FORMATS = ("table", "csv", "jsonl")
_SAMPLE_RECORDS = 1000  # held back to size a table's columns
_LIVE_WIDTH = 10  # characters in a column, when there is no sample to size it by
_DECIMALS = {
    "x": 1,
    "y": 1,
    "radius_m": 1,
    "error_m": 1,
    "speed_m_s": 1,
    "bearing_deg": 1,
    "lat": 6,
    "lon": 6,
}

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS),
    default="table",
    show_default=True,
    help="How results are printed.",
)


def write_records(
    records: Iterable[Record],
    output_format: str,
    columns: Sequence[str] | None = None,
    stream: TextIO | None = None,
) -> None:
    """Print records as they come. The first thousand set a table's widths and default columns."""
    records = iter(records)
    needs_sample = output_format == "table" or (output_format == "csv" and columns is None)
    sample = list(islice(records, _SAMPLE_RECORDS if needs_sample else 0))
    rows = [row for record in sample for row in flat_rows(record)]
    if columns is None:
        columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = RecordWriter(output_format, columns, stream, rows)
    for record in chain(sample, records):
        writer.write(record, flush=False)
    writer.stream.flush()


def standard_output(output_format: str) -> TextIO:
    """Standard output, set to UTF-8 for data. A table spells out what the terminal cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if output_format == "table" else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace", write_through=False)
    return sys.stdout


def tell(*lines: str) -> None:
    """Messages for the user, on standard error."""
    for line in lines:
        click.echo(printable(line), err=True)


def round_columns(has_frame: bool, tracked: bool = False) -> list[str]:
    """The columns in which a table or CSV shows `round_record`s."""
    place = place_columns(has_frame)
    track = ["track", "speed_m_s", "bang"] if tracked else []
    return ["round", "detected", "site_noise", *place, "radius_m", "outside", *track, "bearing_deg"]


class RecordWriter:
    """Prints one record at a time. JSON Lines has all of a record; the others have `columns`."""

    def __init__(
        self,
        output_format: str,
        columns: Sequence[str],
        stream: TextIO | None = None,
        sample: Sequence[Record] = (),
    ) -> None:
        self.stream = stream or standard_output(output_format)
        self._rows: CsvWriter | _TableWriter | None = None
        if output_format == "csv" and columns:
            self._rows = CsvWriter(self.stream, columns)
        elif output_format == "table" and columns:
            self._rows = _TableWriter(self.stream, columns, sample)

    def write(self, record: Record, flush: bool = True) -> None:
        if self._rows is None:
            self.stream.write(json_text(record) + "\n")
        else:
            for row in flat_rows(record):
                self._rows.write(row)
        if flush:
            self.stream.flush()


class _TableWriter:
    """Aligned columns. A later, wider cell pushes its row out of line and is never cut."""

    def __init__(self, stream: TextIO, columns: Sequence[str], sample: Sequence[Record]) -> None:
        self._stream = stream
        self._columns = columns
        self._alignments = [_alignment(column, sample) for column in columns]
        self._line(map(printable, columns))

    def write(self, row: Record) -> None:
        self._line(_table_cell(column, row.get(column)) for column in self._columns)

    def _line(self, cells: Iterable[str]) -> None:
        self._stream.write("  ".join(map(format, cells, self._alignments)).rstrip() + "\n")


def _alignment(column: str, sample: Sequence[Record]) -> str:
    values = [row.get(column) for row in sample]
    width = max((len(_table_cell(column, value)) for value in values), default=_LIVE_WIDTH)
    side = "<" if any(isinstance(value, str | list | tuple) for value in values) else ">"
    return f"{side}{max(width, len(column))}"


def _table_cell(column: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if type(value) is int:
        return str(value)
    if not isinstance(value, float):
        return printable(cell_text(value)) or "-"
    if value != value:
        return "-"
    if decimals := _DECIMALS.get(column.removeprefix("found_")):
        return f"{value:z.{decimals}f}"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
