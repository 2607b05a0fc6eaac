"""Recognises one short sound whose wavefront takes several rounds to cross the motes.

Round by round such a sound is a disc and then a ring, which a localizer may take for other
sources or for site-wide noise. The rounds after each onset are kept, and placed as one event if
the motes fall silent again in the order that the speed of sound sets.
"""

import math
from collections import deque
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from earbit.locator import Locator
from earbit.results import Fix, Floats, Mask, Observation, Result
from earbit.scene import SPEED_OF_SOUND_M_S, distances
from earbit.tracking.backdrop import surprise

LONGEST_BANG_S = 0.6  # with its echoes
MAX_SPAN_ROUNDS = 40
# The surprise in a round's count that makes an onset, and that keeps one going or comes before it.
_ONSET_STIR = 6.0
_FAINT_STIR = 2.5
_LATEST_START_ROUNDS = 3  # into the window, by which the nearest mote has heard the sound
# The share of the firing that a wavefront must explain, and the cost of each mote that it passes
# in silence. With no detection to go by, only a loud, sharp-edged one can be told from weather.
_FIT_AFTER_FIX = (0.3, 0.25)
_FIT_WITHOUT_FIX = (0.8, 1.0)


class Bang(NamedTuple):
    first_round: int
    last_round: int
    result: Result  # with exactly one fix


class BangFinder:
    def __init__(self, locator: Locator, round_s: float) -> None:
        self._locator = locator
        self._widest_radius = max(locator.layout.extent / 5, 1.4 * locator.layout.spacing)
        self._ring_width = SPEED_OF_SOUND_M_S * round_s
        self._rounds_heard = 1 + math.ceil(LONGEST_BANG_S / round_s)
        crossing = int(locator.layout.extent / self._ring_width) + 1
        self.span_rounds = min(crossing + self._rounds_heard - 1, MAX_SPAN_ROUNDS)
        """The most rounds in which one bang can be heard."""
        self._window: deque[Observation] = deque()  # from the round before the onset
        self._last_round: int | None = None
        self._onset: int | None = None
        self._busy = False
        self._origin: tuple[float, float] | None = None  # the first fix since the onset

    def step(
        self, number: int, observation: Observation, result: Result, stir: float
    ) -> Bang | None:
        """The bang that this round continues or has just ended. `stir` is from `Backdrop.note`."""
        if self._last_round != number - 1:
            self._window, self._onset, self._busy = deque(), None, False
        was_busy = self._busy
        self._busy = stir >= (_ONSET_STIR if self._onset is None else _FAINT_STIR)
        self._last_round = number
        if self._busy and not was_busy:
            self._onset, self._origin = number, None
        elif self._onset is not None and self._busy and number - self._onset >= self.span_rounds:
            self._onset = None
        self._window.append(observation)
        bang = None if self._onset is None else self._examine(self._onset, number, result)
        if self._origin is None and result.fixes:
            self._origin = (result.fixes[0].x, result.fixes[0].y)
        if self._onset is None or not self._busy:
            self._window, self._onset = deque([observation]), None
        return bang

    def state(self) -> dict[str, Any]:
        return {
            "window": [_pack(observation) for observation in self._window],
            "last_round": self._last_round,
            "onset": self._onset,
            "busy": self._busy,
            "origin": self._origin and list(self._origin),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._window = deque(_unpack(observation) for observation in state["window"])
        self._last_round, self._onset = state["last_round"], state["onset"]
        self._busy = state["busy"]
        self._origin = state["origin"] and tuple(state["origin"])

    def _examine(self, onset: int, number: int, result: Result) -> Bang | None:
        if number == onset and len(result.fixes) == 1 and not self._began_earlier():
            return None
        if number > onset and self._busy and not self._has_passed():
            return None
        # Several fixes at the onset may well be several sources, and must be explained fully.
        found = len(result.fixes) == 1 if number == onset else bool(result.fixes)
        detected = found or self._origin is not None
        excess, evidence = self._firing()
        if not detected and evidence < -math.log(self._locator.options.site_false_alarm_rate):
            return None
        event = self._locator.locate_event(list(self._window))
        if not event.fixes:
            return None
        fix = event.fixes[0]
        if not detected and fix.radius_m > self._widest_radius:
            return None
        share, miss_cost = _FIT_AFTER_FIX if detected else _FIT_WITHOUT_FIX
        if self._explained(fix, miss_cost) < share * excess:
            return None
        self._origin = self._origin or (fix.x, fix.y)
        last_round = number if self._busy else number - 1
        return Bang(onset, last_round, Result(True, lambda: event.region, [fix]))

    def _began_earlier(self) -> bool:
        """Whether the first few motes may have heard it in the round before the onset."""
        before = self._window[0]
        stir = surprise(int(before.heard.sum()), float(before.firing_rate.dot(before.known)))
        return len(self._window) > 1 and stir >= _FAINT_STIR

    def _has_passed(self) -> bool:
        """Whether the motes that heard the sound first are quiet again."""
        *earlier, now = self._window
        first = np.flatnonzero(earlier[min(1, len(earlier) - 1)].heard & now.known)
        if self._origin is not None:
            nearness = distances(self._locator.layout.positions[first], self._origin)[:, 0]
            first = first[np.argsort(nearness)[: max(3, len(first) // 8)]]
        return 3 * int(now.heard[first].sum()) <= len(first)

    def _firing(self) -> tuple[float, float]:
        """How many more motes fired in the window than chance gives, and how surprising that is."""
        heard = int(np.logical_or.reduce([one.heard for one in self._window]).sum())
        calm = np.prod([1 - one.firing_rate * one.known for one in self._window], axis=0)
        return (heard - (1 - calm).sum()) / calm.mean(), surprise(heard, (1 - calm).sum())

    def _explained(self, fix: Fix, miss_cost: float) -> float:
        known = np.logical_or.reduce([one.known for one in self._window])
        heard = np.array([one.heard[known] for one in self._window])
        distance = distances(self._locator.layout.positions[known], (fix.x, fix.y))[:, 0]
        return wavefront_score(heard, distance / self._ring_width, miss_cost)


def wavefront_score(heard: Mask, delays: Floats, miss_cost: float) -> float:
    """The motes that fired when a wavefront reached them, less `miss_cost` for each that did not.

    `heard` is (rounds, N) and `delays` is (N,) in rounds. The time of the sound and the range
    within which motes count are those that score best.
    """
    order = np.argsort(delays)
    # Try evenly spaced times, and those at which a round ends just as one of the motes is reached.
    picked = order[np.geomspace(1, len(order), 24).astype(int) - 1]
    phases = np.concatenate([np.arange(16) / 16, (delays[order[0]] - delays[picked]) % 1])
    first_rounds = np.arange(min(len(heard), _LATEST_START_ROUNDS))
    starts = np.add.outer(first_rounds, phases).ravel() - delays[order[0]]
    arrival = np.floor(starts[:, None] + delays[order]).astype(int)
    hit = (arrival >= 0) & (arrival < len(heard)) & heard[arrival.clip(0, len(heard) - 1), order]
    return float(np.cumsum(np.where(hit, 1.0, -miss_cost), axis=1).max())


def _pack(observation: Observation) -> dict[str, Any]:
    arrays = {field.name: getattr(observation, field.name) for field in fields(observation)}
    return {name: array.tolist() for name, array in arrays.items() if array is not None}


def _unpack(state: dict[str, Any]) -> Observation:
    return Observation(**{name: np.array(values) for name, values in state.items()})
