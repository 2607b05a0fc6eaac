"""What follows shots that have been placed: their own late arrivals, and their echoes."""

import math
from typing import Any, NamedTuple

import numpy as np

from earbit.inference.onsets import Onsets
from earbit.inference.timing.air import delays_s
from earbit.inference.timing.volley import ECHO_DB, SAME_SHOT_S, Volley
from earbit.model.readings import Floats, Mask
from earbit.physics.ground import SPEED_OF_SOUND_M_S

LONGEST_ECHO_S = 3.0  # from a hillside 500 m off
_CLOSE_S = 1.0  # around a shot: where wrong clocks and near echoes put onsets
_ECHO_LOUDER_SHARE = 0.25  # of motes, the most at which trees may have dimmed a shot below its echo


class _Placed(NamedTuple):
    round: int
    """Its times count from the start of this."""
    place: list[float]
    air: list[float]
    shots_s: list[float]
    motes: list[int]
    heights_db: list[float]


class Echoes:
    def __init__(self, positions: Floats, round_s: float) -> None:
        self._positions, self._round_s = positions, round_s
        self._placed: list[_Placed] = []

    def __bool__(self) -> bool:
        return bool(self._placed)

    @property
    def heard(self) -> Mask:
        """The motes that told of those shots, and so could not tell of another."""
        motes = [mote for one in self._placed for mote in one.motes]
        return np.bincount(np.array(motes, np.intp), minlength=len(self._positions)) > 0

    def add(self, first: int, volley: Volley, own: Onsets) -> None:
        columns = volley.place, volley.air, volley.shots_s, own.motes, own.heights_db
        self._placed.append(_Placed(first, *(column.tolist() for column in columns)))

    def forget(self, before: float) -> None:
        """Those whose last shot was fired before this round."""
        self._placed = [
            one for one in self._placed if one.round + one.shots_s[-1] / self._round_s >= before
        ]

    def explain(self, first: int, onsets: Onsets) -> Mask:
        """The onsets that are of the placed shots, or far fainter and soon after."""
        explained = np.zeros(len(onsets.motes), bool)
        for one in self._placed:
            late_s = self._left_s(one, first, onsets)[:, None] - one.shots_s
            follows = ((late_s >= -SAME_SHOT_S) & (late_s <= LONGEST_ECHO_S)).any(axis=1)
            explained |= follows & (
                onsets.heights_db <= self._heights_db(one)[onsets.motes] - ECHO_DB
            )
            explained |= (np.abs(late_s) <= SAME_SHOT_S).any(axis=1) & onsets.told
        return explained

    def log_ratio(self, first: int, own: Onsets, window_s: float) -> float:
        """Of these onsets as the placed shots' leavings, against any time in the window.

        It is -inf if they are one more shot from the same spot: at most of the same motes, with
        the same lags.
        """
        close = np.zeros(len(own.motes), bool)
        for one in self._placed:
            left_s = self._left_s(one, first, own)
            if 2 * len(left_s) > len(set(one.motes)) and np.ptp(left_s) <= SAME_SHOT_S / 2:
                return -math.inf
            close |= (np.abs(left_s[:, None] - one.shots_s) <= _CLOSE_S / 2).any(axis=1)
        return float(close.sum() * math.log(window_s / _CLOSE_S)) if self._placed else -math.inf

    def holds(self, first: int, volley: Volley, own: Onsets) -> bool:
        """Whether a volley is only a placed one, thrown back by a cliff or a wall.

        It then seems to be fired no later than the shot's sound gets there, and is louder nowhere.
        """
        for one in self._placed:
            way_s = math.dist(volley.place, one.place) / SPEED_OF_SOUND_M_S
            late_s = volley.shots_s[:, None] + (first - one.round) * self._round_s - one.shots_s
            in_time = (late_s >= -SAME_SHOT_S) & (late_s <= way_s + SAME_SHOT_S)
            direct_db = self._heights_db(one)[own.motes]
            # A mote that told only of this one may have had both in one round.
            louder = np.where(direct_db > 0, 1 + np.sign(own.heights_db - direct_db), 1) / 2
            if in_time.any(axis=1).all() and louder.mean() < _ECHO_LOUDER_SHARE:
                return True
        return False

    def state(self) -> list[list[Any]]:
        return [list(one) for one in self._placed]

    def restore(self, state: list[list[Any]]) -> None:
        self._placed = [_Placed(*one) for one in state]

    def _left_s(self, placed: _Placed, first: int, onsets: Onsets) -> Floats:
        """When each would have left the shooter, by the clock of `placed`."""
        ways_s = delays_s(self._positions[onsets.motes] - placed.place, np.array(placed.air))
        return onsets.times_s + (first - placed.round) * self._round_s - ways_s

    def _heights_db(self, placed: _Placed) -> Floats:
        heights_db = np.zeros(len(self._positions))
        np.maximum.at(heights_db, placed.motes, placed.heights_db)
        return heights_db
