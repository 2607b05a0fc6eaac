"""Reads recorded bits: a table of `round,mote,bit`, in which a missing row means unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbit.errors import InputError
from earbit.files.columns import Table
from earbit.files.limits import MAX_ROUNDS
from earbit.files.numbers import MISSING, parse_number
from earbit.files.safe_text import normal_id
from earbit.files.table import read_table
from earbit.geo import Floats

ROUND_HEADERS = ["round", "roundid", "roundno", "roundnumber", "epoch", "window"]
_REQUIRED = {
    "round": ROUND_HEADERS,
    "mote": ["mote", "moteid", "node", "nodeid", "sensor", "sensorid", "station", "id", "name"],
    "bit": ["bit", "decision", "fired"],
}
_UNKNOWN = -1
_BIT_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "fired"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "quiet"], 0),
    **dict.fromkeys([*MISSING, "unknown"], _UNKNOWN),
}
_MAX_OFFSET_DB = 200
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Decisions:
    """The rounds of a file, in order of number. Memory follows the rows, not rounds by motes."""

    numbers: NDArray[np.int64]
    mote_count: int
    _cells: NDArray[np.int64]
    """For each row, ascending: the round's index * `mote_count` + the mote's index."""
    _bits: NDArray[np.int8]
    _offsets_db: Floats | None

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[tuple[int, Floats, Floats | None]]:
        """Each round's number, its (N,) bits with NaN for unknown, and any offsets."""
        step = max(1, _BLOCK_CELLS // self.mote_count)
        for start in range(0, len(self), step):
            stop = min(start + step, len(self))
            numbers, bits = self.numbers[start:stop].tolist(), self.bits(start, stop)
            offsets = self.offsets_db(start, stop)
            for index, number in enumerate(numbers):
                raised = offsets is not None and offsets[index].any()
                yield number, bits[index], offsets[index] if raised else None  # type: ignore[index]

    def bits(self, start: int = 0, stop: int | None = None) -> Floats:
        """(rounds, N) of 0, 1 and NaN, for all rounds or those at these indices."""
        bits = self._spread(self._bits, np.nan, start, stop)
        bits[bits == _UNKNOWN] = np.nan
        return bits

    def offsets_db(self, start: int = 0, stop: int | None = None) -> Floats | None:
        """(rounds, N), or None if no mote ever raised its threshold."""
        return None if self._offsets_db is None else self._spread(self._offsets_db, 0, start, stop)

    def _spread(self, values: NDArray, fill: float, start: int, stop: int | None) -> Floats:
        low, high = start * self.mote_count, (len(self) if stop is None else stop) * self.mote_count
        rows = slice(*np.searchsorted(self._cells, (low, high)))
        dense = np.full(high - low, fill, dtype=np.float64)
        dense[self._cells[rows] - low] = values[rows]
        return dense.reshape(-1, self.mote_count)


def read_decisions(path: str | Path, ids: Sequence[str]) -> Decisions:
    """The bits of the motes `ids`, in that order. Rows may come in any order."""
    table = read_table(path, _REQUIRED, ["offset_db"])
    if len(table) == 0:
        raise InputError(f"{path} has a header but no rows")
    index_of = {normal_id(mote_id): index for index, mote_id in enumerate(ids)}
    motes = table["mote"].convert(
        lambda text: index_of.get(normal_id(text)), _stranger(table, index_of), np.int32
    )
    bits = table["bit"].convert(_parse_bit, "is not 0, 1 or empty", np.int8)
    offsets_db = _offsets(table)
    numbers, cells = table["round"].ranked_integers()
    if len(numbers) > MAX_ROUNDS:
        raise InputError(f"{path} has {len(numbers):,} rounds; the limit is {MAX_ROUNDS:,}")
    cells *= len(ids)
    cells += motes
    if np.any(cells[1:] <= cells[:-1]):
        order = np.argsort(cells, kind="stable")
        cells, bits = cells[order], bits[order]
        offsets_db = None if offsets_db is None else offsets_db[order]
        _refuse_conflicts(
            table, order, cells, bits if offsets_db is None else bits + 4 * offsets_db
        )
    return Decisions(numbers, len(ids), cells, bits, offsets_db)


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


def _offsets(table: Table) -> Floats | None:
    if "offset_db" not in table:
        return None
    offsets_db = np.nan_to_num(table["offset_db"].numbers(allow_missing=True), copy=False)
    wrong = (offsets_db < 0) | (offsets_db > _MAX_OFFSET_DB)
    if wrong.any():
        raise table["offset_db"].error(int(wrong.argmax()), f"is not from 0 to {_MAX_OFFSET_DB}")
    return offsets_db if offsets_db.any() else None


def _refuse_conflicts(table: Table, order: NDArray, cells: NDArray, said: NDArray) -> None:
    """A row may repeat another, but not contradict it."""
    conflicts = np.flatnonzero((cells[1:] == cells[:-1]) & (said[1:] != said[:-1]))
    if len(conflicts):
        earlier, later = order[conflicts[0] : conflicts[0] + 2]
        raise table["mote"].error(
            int(later), f"has another bit for the same round in row {table.row_numbers[earlier]}"
        )
