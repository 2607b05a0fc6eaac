"""A store's raw bits, and the positions to go with them, as `earbit locate` reads them.

A mote that moved has one id for each place, so that no bit is ever tied to the wrong position.
"""

import io
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import TextIO

import numpy as np

from earbit.files.records import CsvWriter, Record, json_text, place_record
from earbit.files.times import iso_time
from earbit.model.frame import Frame
from earbit.model.readings import SOUND_NAMES, STATE_NAMES, Readings
from earbit.model.records import Setup, Stretch
from earbit.store.reader import Store

BIT_COLUMNS = (
    "round",
    "time",
    "mote",
    "bit",
    "offset_db",
    "state",
    "excluded",
    "level_db",
    "onset_s",
    "sound",
    "clock_sd_s",
)

_Place = tuple[str, float, float]


def mote_records(store: Store, stretch: Stretch, frame: Frame | None) -> Iterator[Record]:
    labels = _labels(store)
    setups = dict.fromkeys(store.setup(span.setup_id) for span in store.spans(stretch))
    for place in dict.fromkeys(place for setup in setups for place in _places(setup)):
        yield {"id": labels[place], **place_record(*place[1:], frame)}


def bit_records(store: Store, stretch: Stretch, repaired: bool) -> Iterator[Record]:
    for when, ids, readings in _labelled_rounds(store, stretch, repaired):
        details = _details(readings)
        for mote, code in enumerate(readings.codes.tolist()):
            yield {**when, "mote": ids[mote], **_meaning(code), **details.get(mote, {})}


def write_bits(
    stream: TextIO, store: Store, stretch: Stretch, repaired: bool, as_json: bool
) -> None:
    """`bit_records` as CSV or JSON Lines. The end of a line is made once for each mote and code."""
    ending = _json_ending if as_json else _csv_ending
    if not as_json:
        CsvWriter(stream, BIT_COLUMNS)
    endings = _Endings((), ending)
    for when, ids, readings in _labelled_rounds(store, stretch, repaired):
        if ids is not endings.ids:
            endings = _Endings(ids, ending)
        start = json_text(when)[:-1] + ", " if as_json else f"{when['round']},{when['time']},"
        lines = list(map(endings.__getitem__, (endings.keys_at + readings.codes).tolist()))
        for mote, told in _details(readings).items():
            lines[mote] = ending({"mote": ids[mote], **_meaning(readings.codes.item(mote)), **told})
        stream.write(start.join(["", *lines]))


class _Endings(dict[int, str]):
    """The text for mote `key // 256` with code `key % 256`."""

    def __init__(self, ids: tuple[str, ...], ending: Callable[[Record], str]) -> None:
        self.ids = ids
        self.keys_at = 256 * np.arange(len(ids))
        self._ending = ending

    def __missing__(self, key: int) -> str:
        self[key] = self._ending({"mote": self.ids[key // 256], **_meaning(key % 256)})
        return self[key]


def _json_ending(fields: Record) -> str:
    return json_text(fields)[1:] + "\n"


def _csv_ending(fields: Record) -> str:
    line = io.StringIO()
    CsvWriter(line, BIT_COLUMNS[2:], header=False).write(fields)
    return line.getvalue()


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
    } | dict.fromkeys(BIT_COLUMNS[-4:])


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
