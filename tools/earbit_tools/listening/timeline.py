"""Listens to sound that has gaps, or that is too short to spend any of it on learning."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.files.audio import SAMPLE_RATE_HZ, Piece, Samples
from earbit_tools.listening.rounds import listen

NO_AUDIO = "no audio"
_OPENING_MS = 60_000  # looked through for the background: a common length of a recorder's files
_FEWEST_ROUNDS = 5  # with fewer, one shot and its echo would be most of them
_SLICE_SAMPLES = 2000  # 1/8 s, so that the pauses between shots are found
_CALM_SLICE_DB = 6  # over the lower quartile of the slices; it would take birdsong for a source
_FENCE_SPREADS = 4.5  # from the lower quartile to the median; in normal levels that is 3 sd
_FENCE_DB = 2  # more, since a few rounds give an uncertain spread
_HIGHEST_FENCE_DB = 20  # over the lower quartile: a mote's own headroom
_DEAD_SAMPLES = 64  # no live microphone gives 4 ms of zeros; editors pad with them


class Round(NamedTuple):
    number: int
    samples: Samples
    """With zeros where there was no audio."""
    is_whole: bool


def cut_rounds(pieces: Iterable[Piece], round_ms: int) -> Iterator[Round]:
    """The rounds that have any audio. The pieces come in order, and do not overlap."""
    length = round_ms * SAMPLE_RATE_HZ // 1000
    number, samples, filled = 0, np.zeros(length, np.int16), 0
    for first, sound in pieces:
        while len(sound):
            reached, offset = divmod(first, length)
            if reached != number:
                if filled:
                    yield Round(number, samples, filled == length)
                number, samples, filled = reached, np.zeros(length, np.int16), 0
            taken = min(len(sound), length - offset)
            samples[offset : offset + taken] = sound[:taken]
            first, sound, filled = first + taken, sound[taken:], filled + taken
    if filled:
        yield Round(number, samples, filled == length)


def listen_to_rounds(
    rounds: Iterable[Round], settings: dict[str, Any], look_ahead: bool | None
) -> Iterator[dict[str, Any]]:
    """The records of `listen`, under these rounds' numbers.

    With `look_ahead` the detector first learns from the calm parts of the opening, and so decides
    from the first round. None looks ahead only if learning would take all that there is.
    """
    round_ms, rounds = settings["round_ms"], iter(rounds)
    lessons = max(2, settings["learning_ms"] // round_ms)  # as in the firmware's Threshold
    opening = list(islice(rounds, max(lessons + 1, _OPENING_MS // round_ms)))
    if look_ahead is None:
        look_ahead = len(opening) > 1 and sum(each.is_whole for each in opening) <= lessons
    rounds, learnt = chain(opening, rounds), []
    if look_ahead and opening and len(background := _background(opening)):
        length = len(opening[0].samples)
        learnt = list(np.resize(background, (max(lessons, len(background) // length), length)))
        rounds = (_patched(each, learnt[-1]) for each in rounds)
    else:
        rounds = (each for each in rounds if each.is_whole)
    waiting: deque[tuple[int, bool]] = deque()

    def sound() -> Iterator[Samples]:
        yield from learnt
        for each in rounds:
            waiting.append((each.number, each.is_whole))
            yield each.samples

    for record in islice(listen(sound(), settings), len(learnt), None):
        number, is_whole = waiting.popleft()
        record |= {"round": number, "time_s": number * round_ms / 1000}
        # Part of a round can show that the mote fired, but not that it was quiet.
        yield record if is_whole or record["bit"] else _unheard(record, number, round_ms)


def with_gaps(records: Iterable[dict[str, Any]], round_ms: int) -> Iterator[dict[str, Any]]:
    """Adds a record for each round that had no audio."""
    expected = 0
    for record in records:
        yield from (_unheard(record, gap, round_ms) for gap in range(expected, record["round"]))
        yield record
        expected = record["round"] + 1


def _unheard(like: dict[str, Any], number: int, round_ms: int) -> dict[str, Any]:
    place = {"round": number, "time_s": number * round_ms / 1000}
    return dict.fromkeys(like) | place | {"fault": NO_AUDIO}


def _background(opening: list[Round]) -> Samples:
    """The rounds that do not stand out or, if there are too few to tell, the calmest moments."""
    sound = np.concatenate([each.samples for each in opening])
    parts, levels_db = _live_parts(sound, len(opening[0].samples))
    if len(parts) >= _FEWEST_ROUNDS:
        low_db, middle_db = np.quantile(levels_db, [0.25, 0.5])
        fence_db = middle_db + _FENCE_SPREADS * (middle_db - low_db) + _FENCE_DB
        return parts[levels_db <= min(fence_db, low_db + _HIGHEST_FENCE_DB)].reshape(-1)
    parts, levels_db = _live_parts(sound, _SLICE_SAMPLES)
    if len(parts):
        parts = parts[levels_db <= np.quantile(levels_db, 0.25) + _CALM_SLICE_DB]
    return parts.reshape(-1)


def _live_parts(sound: Samples, length: int) -> tuple[Samples, NDArray[np.float64]]:
    """The stretches of this length that have audio throughout, and their levels."""
    sound = sound[: len(sound) - len(sound) % length]
    parts = sound.reshape(-1, length)[~_dead(sound).reshape(-1, length).any(axis=1)]
    return parts, 10 * np.log10(parts.var(axis=1) + 1)


def _patched(each: Round, background: Samples) -> Round:
    """With background where there is no audio, whose return would otherwise pass for a bang."""
    dead = _dead(each.samples)
    samples = np.where(dead, background, each.samples)
    return Round(each.number, samples, each.is_whole and not dead.any())


def _dead(sound: Samples) -> NDArray[np.bool_]:
    runs = np.flatnonzero(np.diff(sound == 0, prepend=False, append=False)).reshape(-1, 2)
    dead = np.zeros(len(sound), bool)
    for start, stop in runs[runs[:, 1] - runs[:, 0] >= _DEAD_SAMPLES]:
        dead[start:stop] = True
    return dead
