"""Reads recorded bits: a table of `round,mote,bit`, in which a missing row means unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.limits import MAX_ROUNDS
from earbit.files.safe_text import normal_id
from earbit.files.table import read_table
from earbit.files.tabular.columns import Table
from earbit.files.tabular.headers import describe_header, simplified
from earbit.files.tabular.numbers import MISSING, parse_number
from earbit.model.readings import (
    MAX_LEVEL_DB,
    MAX_ONSET_S,
    ONSET_MARGIN_S,
    PRESUMED,
    SOUND_NAMES,
    Floats,
    Hints,
    Readings,
    codes_of,
)

ROUND_HEADERS = ["round", "roundid", "roundno", "roundnumber", "epoch", "window"]
_REQUIRED = {
    "round": ROUND_HEADERS,
    "mote": ["mote", "moteid", "node", "nodeid", "sensor", "sensorid", "station", "id", "name"],
}
_BIT_HEADERS = ["bit", "decision", "fired"]
_UNKNOWN = -1  # stands for NaN among bits that are kept as int8
_BIT_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "fired"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "quiet"], 0),
    **dict.fromkeys([*MISSING, "unknown"], _UNKNOWN),
}
_SOUNDS = {name: code for code, name in SOUND_NAMES.items()} | dict.fromkeys(MISSING, 0)
_OF_FIRINGS = ("level_db", "onset_s", "clock_sd_s")
_HINTS = ("report_loss", "threshold_dbfs", "floor_dbfs")  # in the order of `Hints.rounded`
_RANGES = {
    **dict.fromkeys(["offset_db", "level_db"], (0, MAX_LEVEL_DB)),
    "onset_s": (-ONSET_MARGIN_S, MAX_ONSET_S),
    "clock_sd_s": (0, MAX_ONSET_S),
    "report_loss": (0, 1),
    **dict.fromkeys(["threshold_dbfs", "floor_dbfs"], (-MAX_LEVEL_DB, 0)),
}
_BLANKS = {"offsets_db": 0.0, "sounds": 0} | dict.fromkeys(_OF_FIRINGS + _HINTS, np.nan)
_BLOCK_CELLS = 1 << 16  # bounds the memory of a block of rounds


@dataclass(frozen=True, eq=False)
class Decisions:
    """The rounds of a file, in order of number. Memory follows the rows, not rounds by motes."""

    numbers: NDArray[np.int64]
    mote_count: int
    _cells: NDArray[np.int64]
    """For each row, ascending: the round's index * `mote_count` + the mote's index."""
    _bits: NDArray[np.int8]
    _details: dict[str, NDArray]
    """For each row, the optional columns that have any value, named as in `Readings`."""
    _absent: float = np.nan
    """The bit of a mote that has no row in a round."""
    notes: tuple[str, ...] = ()
    """What the user should be told, though nothing is wrong."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[tuple[int, Floats, Floats | None]]:
        """Each round's number, its (N,) bits with NaN for unknown, and any offsets."""
        for number, bits, details in self._rounds():
            offsets_db = details.get("offsets_db")
            yield number, bits, offsets_db if offsets_db is not None and offsets_db.any() else None

    def readings(self) -> Iterator[tuple[int, Readings]]:
        """Each round's number, and all that the file says of it, for a locator or a pipeline."""
        for number, bits, details in self._rounds():
            codes, hints = codes_of(bits), None
            if details.keys() & _HINTS:
                loss, *levels = (details.pop(name, bits * np.nan) for name in _HINTS)
                codes[(bits == 0) & (loss > 0)] = PRESUMED
                hints = Hints.rounded(loss, *levels)
            yield number, Readings(codes, hints=hints, **details)

    def _rounds(self) -> Iterator[tuple[int, Floats, dict[str, Any]]]:
        step = max(1, _BLOCK_CELLS // self.mote_count)
        for start in range(0, len(self), step):
            stop = min(start + step, len(self))
            bits = self.bits(start, stop)
            details = {
                name: self._spread(values, _BLANKS[name], start, stop)
                for name, values in self._details.items()
            }
            for index, number in enumerate(self.numbers[start:stop].tolist()):
                yield number, bits[index], {name: rows[index] for name, rows in details.items()}

    def bits(self, start: int = 0, stop: int | None = None) -> Floats:
        """(rounds, N) of 0, 1 and NaN, for all rounds or those at these indices."""
        bits = self._spread(self._bits, self._absent, start, stop)
        bits[bits == _UNKNOWN] = np.nan
        return bits

    def detail(self, name: str, start: int = 0, stop: int | None = None) -> Floats | None:
        """(rounds, N) of a field of `Readings`, such as "level_db". None if the file has none."""
        values = self._details.get(name)
        return None if values is None else self._spread(values, _BLANKS[name], start, stop)

    def _spread(self, values: NDArray, fill: float, start: int, stop: int | None) -> Floats:
        low, high = start * self.mote_count, (len(self) if stop is None else stop) * self.mote_count
        rows = slice(*np.searchsorted(self._cells, (low, high)))
        dense = np.full(high - low, fill, dtype=np.float64)
        dense[self._cells[rows] - low] = values[rows]
        return dense.reshape(-1, self.mote_count)


def read_decisions(path: str | Path, ids: Sequence[str], only_firings: bool = False) -> Decisions:
    """The bits of the motes `ids`, in that order. Rows may come in any order.

    With `only_firings`, a mote that has no row in a round was quiet.
    """
    optional = {"bit": _BIT_HEADERS} | {name: [name] for name in (*_RANGES, "sound")}
    table = read_table(path, _REQUIRED, optional, ids="mote")
    if len(table) == 0:
        raise InputError(f"{path} has a header but no rows")
    index_of = {normal_id(mote_id): index for index, mote_id in enumerate(ids)}
    motes = table["mote"].convert(
        lambda text: index_of.get(normal_id(text)), _stranger(table, index_of), np.int32
    )
    bits = _bits(table, only_firings)
    details = _details(table, bits == 1)
    numbers, cells = table["round"].ranked_integers()
    if len(numbers) > MAX_ROUNDS:
        raise InputError(f"{path} has {len(numbers):,} rounds; the limit is {MAX_ROUNDS:,}")
    cells *= len(ids)
    cells += motes
    if np.any(cells[1:] <= cells[:-1]):
        order = np.argsort(cells, kind="stable")
        cells, bits = cells[order], bits[order]
        details = {name: values[order] for name, values in details.items()}
        for said in bits, *details.values():
            _refuse_conflicts(table, order, cells, np.nan_to_num(said, nan=-1))
    if not only_firings and bits.all() and len(cells) < len(numbers) * len(ids):
        table.notes.append(
            f"{path}: no mote is ever quiet. One with no row counts as unknown, so all that are "
            "known have fired, as in rain. If the file lists only firings, give --only-firings."
        )
    absent = 0.0 if only_firings else np.nan
    return Decisions(numbers, len(ids), cells, bits, details, absent, tuple(table.notes))


def _bits(table: Table, only_firings: bool) -> NDArray[np.int8]:
    """A list of firings needs no column of bits, unless one that is not known might be it."""
    if "bit" in table:
        return table["bit"].convert(_parse_bit, "is not 0, 1 or empty", np.int8)
    known = {column.name for column in table.columns.values()}
    is_list = all(name in known or simplified(name) == "time" for name in table.header)
    if is_list and only_firings:
        return np.ones(len(table), np.int8)
    raise InputError(
        f"{table.path}: no column is headed 'bit'; the header has {describe_header(table.header)}"
        + ". If the file lists only firings, give --only-firings" * is_list
    )


def _parse_bit(text: str) -> int | None:
    if text.lower() in _BIT_WORDS:
        return _BIT_WORDS[text.lower()]
    number = parse_number(text.replace(",", "."), ".")
    return int(number) if number in (0, 1) else None  # type: ignore[arg-type]


def _stranger(table: Table, index_of: dict[str, int]) -> str:
    """The complaint about the first mote that has no position, with a guess at the cause."""
    complaint = "is not in the file of positions"
    stranger = next(
        (text for text in map(normal_id, table["mote"].values) if text not in index_of), None
    )
    if stranger is not None:
        for mote_id in index_of:
            if mote_id.lstrip("0").casefold() == stranger.removesuffix(".0").lstrip("0").casefold():
                return f"{complaint}, which has {mote_id!r}; ids are text and must match exactly"
    return complaint


def _details(table: Table, fired: NDArray[np.bool_]) -> dict[str, NDArray]:
    """The details of a mote that did not fire are passed over."""
    details: dict[str, NDArray] = {}
    if "offset_db" in table:
        offsets_db = np.nan_to_num(_numbers(table, "offset_db", True), copy=False)
        details |= {"offsets_db": offsets_db} if offsets_db.any() else {}
    for name in _OF_FIRINGS + _HINTS:
        counted = fired if name in _OF_FIRINGS else True
        if name in table and not np.isnan(values := _numbers(table, name, counted)).all():
            details[name] = values
    if "sound" in table:
        complaint = f"is not {', '.join(SOUND_NAMES.values())} or empty"
        sounds = table["sound"].convert(lambda text: _SOUNDS.get(text.lower()), complaint, np.uint8)
        details |= {"sounds": sounds * fired} if sounds.any() else {}
    return details


def _numbers(table: Table, name: str, counted: NDArray[np.bool_] | bool) -> Floats:
    column = table[name]
    least, most = _RANGES[name]
    values = np.where(counted, column.numbers(allow_missing=True), np.nan)
    wrong = (values < least) | (values > most)
    if wrong.any():
        raise column.error(int(wrong.argmax()), f"is not from {least} to {most}")
    return values


def _refuse_conflicts(table: Table, order: NDArray, cells: NDArray, said: NDArray) -> None:
    """A row may repeat another, but not contradict it."""
    conflicts = np.flatnonzero((cells[1:] == cells[:-1]) & (said[1:] != said[:-1]))
    if len(conflicts):
        earlier, later = order[conflicts[0] : conflicts[0] + 2]
        raise table["mote"].error(
            int(later),
            f"has another reading for the same round in row {table.row_numbers[earlier]}",
        )
