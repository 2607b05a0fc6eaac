"""A store's raw bits, and the positions to go with them, as `earbit locate` reads them.

A mote that moved has one id for each place, so that no bit is ever tied to the wrong position.
"""

import io
import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from operator import add
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from earbit.files.records import CsvWriter, Record, json_text, place_record
from earbit.files.times import iso_time
from earbit.model.frame import Frame
from earbit.model.readings import QUIET, SOUND_NAMES, STATE_MASK, STATE_NAMES, Hints, Readings
from earbit.model.records import Setup, Stretch
from earbit.store.reader import Store

_OF_CODE = ("bit", "offset_db", "state", "excluded")
_DETAILS = ("level_db", "onset_s", "sound", "clock_sd_s")
_HINTS = ("threshold_dbfs", "floor_dbfs", "report_loss")
BIT_COLUMNS = ("round", "time", "mote", *_OF_CODE, *_DETAILS, *_HINTS)
_CACHED_ENDINGS = 1 << 14  # bounds the memory of a long export

_Place = tuple[str, float, float]
_HintValues = tuple[float | None, ...]


def mote_records(store: Store, stretch: Stretch, frame: Frame | None) -> Iterator[Record]:
    labels = _labels(store)
    setups = dict.fromkeys(store.setup(span.setup_id) for span in store.spans(stretch))
    for place in dict.fromkeys(place for setup in setups for place in _places(setup)):
        yield {"id": labels[place], **place_record(*place[1:], frame)}


def bit_records(store: Store, stretch: Stretch, repaired: bool) -> Iterator[Record]:
    for when, ids, readings in _labelled_rounds(store, stretch, repaired):
        details, hints = _details(readings), _hint_values(readings.hints, len(ids))
        for mote, code in enumerate(readings.codes.tolist()):
            hinted = dict(zip(_HINTS, hints[code & STATE_MASK == QUIET][mote], strict=True))
            yield {**when, "mote": ids[mote], **_meaning(code), **details.get(mote, {}), **hinted}


def write_bits(
    stream: TextIO, store: Store, stretch: Stretch, repaired: bool, as_json: bool
) -> None:
    """`bit_records` as CSV or JSON Lines. The parts of a line that seldom change are made once."""
    cells = _json_cells if as_json else _csv_cells
    opening, comma, closing = ("{", ", ", "}\n") if as_json else ("", ",", "\n")

    @lru_cache(_CACHED_ENDINGS)
    def ending(values: _HintValues) -> str:
        return comma + cells(dict(zip(_HINTS, values, strict=True))) + closing

    @lru_cache(1)
    def endings_for(hints: Hints | None, motes: int) -> NDArray[np.object_]:
        return np.array([list(map(ending, row)) for row in _hint_values(hints, motes)], object)

    if not as_json:
        CsvWriter(stream, BIT_COLUMNS)
    middles = _Middles((), cells)
    for when, ids, readings in _labelled_rounds(store, stretch, repaired):
        if ids is not middles.ids:
            middles = _Middles(ids, cells)
        lines = list(map(middles.__getitem__, (middles.keys_at + readings.codes).tolist()))
        for mote, told in _details(readings).items():
            lines[mote] = cells({"mote": ids[mote], **_meaning(readings.codes.item(mote)), **told})
        endings = endings_for(readings.hints, len(ids))
        ends = np.where(readings.states == QUIET, endings[1], endings[0]).tolist()
        stream.write((opening + cells(when) + comma).join(["", *map(add, lines, ends)]))


class _Middles(dict[int, str]):
    """The text for mote `key // 256` with code `key % 256`."""

    def __init__(self, ids: tuple[str, ...], cells: Callable[[Record], str]) -> None:
        self.ids = ids
        self.keys_at = 256 * np.arange(len(ids))
        self._cells = cells

    def __missing__(self, key: int) -> str:
        self[key] = self._cells({"mote": self.ids[key // 256], **_meaning(key % 256)})
        return self[key]


def _json_cells(fields: Record) -> str:
    return json_text(fields)[1:-1]


def _csv_cells(fields: Record) -> str:
    line = io.StringIO()
    CsvWriter(line, list(fields), header=False).write(fields)
    return line.getvalue()[:-1]


@lru_cache(1)
def _hint_values(hints: Hints | None, motes: int) -> list[list[_HintValues]]:
    """Each mote's: for any round, then for one that it called quiet, where nothing is lost."""
    rows = np.full((2, motes, len(_HINTS)), np.nan)
    if hints:
        floors_db = np.nan if hints.floors_db is None else hints.floors_db
        rows[..., 0], rows[..., 1] = hints.thresholds_db, floors_db
        rows[0, :, 2], rows[1, :, 2] = hints.loss, 0
    return [
        list(map(tuple, row)) for row in np.where(np.isnan(rows), np.array(None), rows).tolist()
    ]


@cache
def _meaning(code: int) -> Record:
    """`bit` is what the fusion was given; `state` keeps what an excluded mote said."""
    bits = Readings(np.array([code], dtype=np.uint8))
    value = bits.values[0]
    return {
        "bit": None if math.isnan(value) else int(value),
        "offset_db": 0,
        "state": STATE_NAMES[bits.states[0]],
        "excluded": bool(bits.excluded[0]),
    } | dict.fromkeys(_DETAILS)


def _details(readings: Readings) -> dict[int, Record]:
    """By mote, for those that have more to say than their code does."""
    if readings.offsets_db is not None:
        offsets_db = enumerate(readings.offsets_db.astype(int).tolist())
        return {mote: {"offset_db": offset_db} for mote, offset_db in offsets_db if offset_db}
    level_db, onset_s, sounds = readings.level_db, readings.onset_s, readings.sounds
    if level_db is None or onset_s is None or sounds is None:
        return {}
    return {
        mote: {
            "level_db": level_db.item(mote),
            "onset_s": onset_s.item(mote),
            "sound": SOUND_NAMES[sounds.item(mote)],
            "clock_sd_s": None if readings.clock_sd_s is None else readings.clock_sd_s.item(mote),
        }
        for mote in np.flatnonzero(sounds).tolist()
    }


def _labelled_rounds(
    store: Store, stretch: Stretch, repaired: bool
) -> Iterator[tuple[Record, tuple[str, ...], Readings]]:
    setup = None
    ids: tuple[str, ...] = ()
    labels: dict[_Place, str] = {}
    for stored in store.rounds(stretch, repaired):
        if stored.setup is not setup:
            setup = stored.setup
            if not labels.keys() >= set(_places(setup)):
                labels = _labels(store)
            ids = tuple(labels[place] for place in _places(setup))
        yield {"round": stored.number, "time": iso_time(stored.time)}, ids, stored.bits


def _labels(store: Store) -> dict[_Place, str]:
    """A mote's id at its first place, and id@N at the place that it has had since round N."""
    first_rounds: dict[int, int] = {}
    for span in store.spans():
        first_rounds.setdefault(span.setup_id, span.first)
    labels: dict[_Place, str] = {}
    seen: set[str] = set()
    for setup_id, first in first_rounds.items():
        for place in _places(store.setup(setup_id)):
            labels.setdefault(place, f"{place[0]}@{first}" if place[0] in seen else place[0])
            seen.add(place[0])
    return labels


def _places(setup: Setup) -> list[_Place]:
    return [(i, x, y) for i, (x, y) in zip(setup.ids, setup.positions.tolist(), strict=True)]
