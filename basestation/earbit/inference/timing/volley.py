"""Sorts onsets into the shots of one shooter, given roughly where he stands.

Each onset is traced back to when its sound would have left that place. The place and the air are
then adjusted until those times bunch as tightly as they can. Each bunch is a shot, or an echo.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.inference.onsets import LEAST_MOTES, Onsets
from earbit.inference.timing.air import air_columns, delays_s
from earbit.model.readings import Floats
from earbit.physics.ground import SPEED_OF_SOUND_M_S

SAME_SHOT_S = 0.15  # motes that hang 20 m from their recorded places are seldom further out
ECHO_DB = 9  # an echo is at least this much fainter than its shot
# Onsets this near attract each other, step by step. The first spans the air's effect over 1 km.
_BUNCH_SDS_S = (0.1, 0.07, 0.05, 0.035, 0.035)
_STEP_SD_M = 60  # holds the place, along a direction of which the onsets say nothing
_MOST_ONSETS = 160  # the nearest. The cost grows with their square
# The chance that a mote which told of one shot tells of another, if it is free to. A round may
# hold a third that has not been found yet.
_TELLING = 0.5
_TELLING_IF_BUSY = 0.15  # if it came in a round that the mote has given to another shot
_BETWEEN_SHOTS_S = 2  # about how widely the time of a further shot is in doubt
_LEAST_SD_S = 0.015  # a few onsets that the place was fitted to seem closer than they are
_AGAIN_SD_S = 0.005  # between a mote's onsets of two shots, each of which it finds to 4 ms
# The mean of exp(-z**2 / 2) is 0.71 over a shot's onsets. A front from another place, which only
# touches this one's, spreads further.
_LEAST_TIGHT = 0.5
_SD_PER_DEVIATION = 1.48  # from the median, for a normal error


class Volley(NamedTuple):
    place: Floats
    """(2,) metres."""
    air: Floats
    """(3,), as for `air_columns`."""
    shots_s: Floats
    """When each was fired, in order."""
    shot_of: NDArray[np.intp]
    """For each onset, the index of its shot, or -1."""
    ways_s: Floats
    """For each onset, how long sound takes to its mote."""
    late_s: Floats
    """And how much later it came than the nearest shot would have."""
    log_further: float
    """ln of the likelihood ratio of all shots but one, against onsets at random."""


def volley_of(positions: Floats, onsets: Onsets, place: Floats, round_s: float) -> Volley:
    """The onsets must be told ones, and their times count from the start of a round."""
    places = positions[onsets.motes]
    nearest = np.argsort(np.hypot(*(places - place).T), kind="stable")[:_MOST_ONSETS]
    place, air = _focus(places[nearest], onsets.take(nearest), place)
    ways_s = delays_s(places - place, air)
    left_s = onsets.times_s - ways_s
    shots, log_further = _shots(onsets, left_s, ways_s, round_s)
    shots_s = np.array([np.median(left_s[shot]) for shot in shots])
    order = shots_s.argsort()
    shot_of = np.full(len(left_s), -1)
    for index, shot in enumerate(order):
        shot_of[shots[shot]] = index
    late_s = left_s[:, None] - shots_s
    late_s = late_s[np.arange(len(left_s)), np.abs(late_s).argmin(axis=1)]
    return Volley(place, air, shots_s[order], shot_of, ways_s, late_s, log_further)


def _focus(places: Floats, onsets: Onsets, place: Floats) -> tuple[Floats, Floats]:
    """Gauss-Newton steps on the differences between onsets that nearly coincide."""
    air, holds = np.zeros(3), np.diag([_STEP_SD_M**-2] * 2 + [1.0] * 3)
    others = onsets.motes[:, None] != onsets.motes
    for sd_s in _BUNCH_SDS_S:
        away = places - place
        left_s = onsets.times_s - delays_s(away, air)
        pulls = _nearness(left_s, sd_s) * others
        shares = 1 / np.sqrt(pulls.sum(axis=1) + 1)
        pulls *= shares[:, None] * shares
        towards = -away / (np.hypot(*away.T)[:, None] + 1e-6) / SPEED_OF_SOUND_M_S
        columns = np.column_stack([towards, air_columns(away)])
        weighted = (pulls.sum(axis=1)[:, None] * columns - pulls @ columns).T * (2 / sd_s**2)
        step = np.linalg.solve(weighted @ columns + holds, weighted @ left_s - [0, 0, *air])
        place, air = place + step[:2], air + step[2:]
    return place, air


def _shots(
    onsets: Onsets, left_s: Floats, ways_s: Floats, round_s: float
) -> tuple[list[NDArray[np.intp]], float]:
    """The onsets of each shot, the best told first, and `Volley.log_further`."""
    motes, bunches = onsets.motes, _bunches(onsets.motes, left_s)
    shots, log_further = [first := next(bunches)], 0.0
    scatter_s = _SD_PER_DEVIATION * float(np.median(np.abs(_about_median(left_s[first]))))
    sd_s = math.hypot(scatter_s, _LEAST_SD_S)
    heights_db, lateness_s = np.full((2, motes.max() + 1), np.nan)  # in the shots so far
    for bunch in bunches:
        taken, latest = np.concatenate(shots), shots[-1]
        np.fmax.at(heights_db, motes[latest], onsets.heights_db[latest])
        lateness_s[motes[latest]] = _about_median(left_s[latest])
        fainter_db = heights_db[motes[bunch]] - onsets.heights_db[bunch]
        if len(bunch) < LEAST_MOTES or 2 * np.count_nonzero(fainter_db >= ECHO_DB) > len(bunch):
            continue
        rounds = (np.median(left_s[bunch]) + ways_s[taken]) // round_s
        silent = set(motes[taken].tolist()) - set(motes[bunch].tolist())
        busy = silent.intersection(
            motes[taken[rounds == onsets.times_s[taken] // round_s]].tolist()
        )
        log_ratio = _log_together(left_s[bunch], lateness_s[motes[bunch]], sd_s, round_s)
        log_ratio += len(silent - busy) * math.log(1 - _TELLING)
        log_ratio += len(busy) * math.log(1 - _TELLING_IF_BUSY)
        if log_ratio > 0:
            shots.append(bunch)
            log_further += log_ratio
    return shots, log_further


def _log_together(left_s: Floats, lateness_s: Floats, sd_s: float, round_s: float) -> float:
    """ln of the likelihood ratio of a bunch's being one further shot, against onsets at random.

    `lateness_s` is each mote's in an earlier shot, or NaN. It comes again if it was the doing of
    the mote's place or clock, and not if it was its onset's own noise. The likelier is taken.
    """
    readings = [(_about_median(left_s), np.full(len(left_s), sd_s))]
    if (again := ~np.isnan(lateness_s)).any():
        errors_s = left_s - np.nan_to_num(lateness_s)
        readings.append((errors_s - np.median(errors_s[again]), np.where(again, _AGAIN_SD_S, sd_s)))
    log_ratios = [-math.inf]
    for errors_s, sds_s in readings:
        densities = np.exp(-np.minimum(np.square(errors_s / sds_s) / 2, 40))
        chances = _TELLING * densities * round_s / (math.sqrt(2 * math.pi) * sds_s)
        if densities.mean() > _LEAST_TIGHT:
            log_time = math.log(sds_s.min() / _BETWEEN_SHOTS_S)
            log_ratios.append(float(np.log(1 - _TELLING + chances).sum()) + log_time)
    return max(log_ratios)


def _bunches(motes: NDArray[np.intp], left_s: Floats) -> Iterator[NDArray[np.intp]]:
    """The thickest first, each with a mote's nearest onset only. Ends after one of few motes."""
    free = np.ones(len(left_s), bool)
    while free.any():
        bunch = np.flatnonzero(free & (np.abs(left_s - _thickest(left_s[free])) <= SAME_SHOT_S))
        free[bunch] = False
        bunch = bunch[np.abs(_about_median(left_s[bunch])).argsort(kind="stable")]
        yield (bunch := bunch[np.unique(motes[bunch], return_index=True)[1]])
        if len(bunch) < LEAST_MOTES:
            return


def _about_median(times_s: Floats) -> Floats:
    return times_s - np.sort(times_s)[len(times_s) // 2]


def _thickest(times_s: Floats) -> float:
    some_s = times_s[:: math.ceil(len(times_s) / _MOST_ONSETS)]
    return float(some_s[_nearness(some_s, _BUNCH_SDS_S[-1]).sum(axis=1).argmax()])


def _nearness(times_s: Floats, sd_s: float) -> Floats:
    return np.exp(-np.minimum(np.square((times_s[:, None] - times_s) / sd_s) / 2, 40))
