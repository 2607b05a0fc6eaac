"""Joins the bangs made at one spot, ties spots to the noted claps, and times each path.

Bangs at one spot share its error, their paths and, being close in time, the motes' clocks. So they
count as one measurement, made sharper, and not as several.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earbit.calibration.survey.bangs import BEYOND_M, LEAST_UNNOTED, Bang, crossing_s
from earbit.calibration.survey.onsets import HEARD_NEARBY, LEAST_STRAY_RATE, Indices, Onsets
from earbit.files.claps import Clap
from earbit.inference.timing.air import air_columns
from earbit.model.layout import Layout
from earbit.model.readings import Floats

_MAX_UNNOTED = 60  # spots; the work grows as their cube, and the gain as their root
_DAY_S = 86_400  # a clap with a wrong time, or time zone, is looked for this far off
_STAY_S = 300.0  # bangs farther apart than this have other air and other clock errors
_SAME_NOTED_M = 15.0  # two waypoints that a phone took at one spot
_SAME_FOUND_M = 100.0  # two rough places of one spot
_REPEAT_SD_S = 0.014  # of the difference between two onsets, with clocks 10 ms off
_REPEAT_SIGMAS = 2.5  # 99 repeats in 100 are within this


@dataclass(eq=False)
class Spot:
    lead: Bang
    """The surest of its bangs."""
    bangs: list[tuple[Bang, float]]
    """Each with its time, aligned with the lead's."""
    claps: list[int] = field(default_factory=list)
    """Those that say where it is."""


class Paths(NamedTuple):
    """Times from spots to motes, in order of mote. Of several for one path, one at most is true."""

    motes: Indices
    spots: Indices
    travel_s: Floats
    clock_sd_s: Floats
    stray_rates: Floats


def find_spots(
    layout: Layout, onsets: Onsets, bangs: Sequence[Bang], claps: Sequence[Clap]
) -> list[Spot]:
    spots: list[Spot] = []
    for bang in bangs:
        for spot in spots:
            if (after_s := _repeats(spot.lead, bang, layout, onsets)) is not None:
                spot.bangs.append((bang, spot.lead.time_s + after_s))
                break
        else:
            spots.append(Spot(bang, [(bang, bang.time_s)]))
    _tie(spots, claps)
    unnoted = [s for s in spots if not s.claps and len(s.lead.onsets) >= LEAST_UNNOTED]
    return [spot for spot in spots if spot.claps] + unnoted[:_MAX_UNNOTED]


def reach_m(spot: Spot, layout: Layout) -> float:
    """The distance within which there are enough motes to account for those that heard it."""
    share = min(1.0, len(spot.lead.onsets) / HEARD_NEARBY / layout.count)
    return max(1.0, float(np.quantile(np.hypot(*(layout.positions - spot.lead.place).T), share)))


def time_paths(
    layout: Layout, onsets: Onsets, bangs: Sequence[Bang], spots: Sequence[Spot]
) -> Paths:
    """A mote may be anywhere, so every onset counts that no bang from elsewhere explains."""
    taken = np.zeros(len(onsets), bool)
    for bang in bangs:
        taken[bang.onsets] = True
    rows = []
    for index, spot in enumerate(spots):
        own = np.concatenate([bang.onsets for bang, _ in spot.bangs])
        windows = [onsets.between(at_s - 1, at_s + crossing_s(layout)) for _, at_s in spot.bangs]
        near = np.concatenate(windows)
        starts_s = np.repeat([at_s for _, at_s in spot.bangs], list(map(len, windows)))
        usable = ~taken[near] | np.isin(near, own)
        near, travel_s = near[usable], (onsets.times_s[near] - starts_s)[usable]
        slack_s = _slack_s(layout.positions - spot.lead.place)
        for mote in np.unique(onsets.motes[near]):
            mine = np.flatnonzero(onsets.motes[near] == mote)
            for group in _commonest(travel_s[mine], slack_s[mote]):
                same = near[mine[group]]
                rate = LEAST_STRAY_RATE if len(same) > 1 else onsets.stray_rates[same[0]]
                time_s = np.median(travel_s[mine[group]])
                rows.append((mote, index, time_s, onsets.clock_sd_s[same].mean(), rate))
    motes, indices, *rest = np.array(sorted(rows)).T
    return Paths(motes.astype(np.intp), indices.astype(np.intp), *rest)


def _slack_s(away_m: Floats) -> Floats:
    """How far two bangs at one spot may differ on each path, if the wind changes between them."""
    gust_s2 = 2 * np.square(air_columns(away_m)[:, 1:]).sum(axis=1)
    return _REPEAT_SIGMAS * np.sqrt(_REPEAT_SD_S**2 + gust_s2)


def _repeats(lead: Bang, bang: Bang, layout: Layout, onsets: Onsets) -> float | None:
    """How long after the lead the bang came, if most motes heard it from the same spot."""
    within_m = _SAME_NOTED_M if lead.noted and bang.noted else _SAME_FOUND_M
    if abs(bang.time_s - lead.time_s) > _STAY_S or np.hypot(*(bang.place - lead.place)) > within_m:
        return None
    motes, first, second = np.intersect1d(
        onsets.motes[lead.onsets], onsets.motes[bang.onsets], return_indices=True
    )
    if len(motes) < 2:
        return None
    after_s = onsets.times_s[bang.onsets[second]] - onsets.times_s[lead.onsets[first]]
    agree = abs(after_s - after_s[:, None]) < _slack_s(layout.positions[motes] - lead.place)
    most = agree[agree.sum(axis=1).argmax()]
    return float(np.median(after_s[most])) if most.mean() > 0.5 else None


def _commonest(times_s: Floats, slack_s: float) -> Iterator[Indices]:
    """The largest groups of times that agree."""
    agree = abs(times_s - times_s[:, None]) < slack_s
    most = agree.sum(axis=1).max()
    while (counts := agree.sum(axis=1)).max() == most:
        group = np.flatnonzero(agree[counts.argmax()])
        yield group
        agree[:, group] = False


def _tie(spots: Sequence[Spot], claps: Sequence[Clap]) -> None:
    """Give each clap the spot that fits its place and time, or else a spare that fits either."""
    if not spots:
        return
    places = np.array([spot.lead.place for spot in spots])
    times_s = [np.array([at_s for _, at_s in spot.bangs]) for spot in spots]
    size = np.log([len(spot.lead.onsets) for spot in spots])
    within_m = np.array([_SAME_NOTED_M if spot.lead.noted else _SAME_FOUND_M for spot in spots])
    choices = []
    for index, clap in enumerate(claps):
        off_m = np.hypot(*(places - (clap.x, clap.y)).T)
        off_s = np.array([abs(at_s - clap.time_s).min() for at_s in times_s])
        here, now = off_m < within_m, off_s < 3 * clap.within_s
        misfit = np.minimum(off_m / BEYOND_M, 1) + np.minimum(off_s / clap.within_s, 3) / 3 - size
        for at in np.flatnonzero(now | (here & (off_s < _DAY_S))).tolist():
            choices.append((int(not here[at]) + 2 * int(not now[at]), misfit[at], index, at))
    tied = set()
    for faults, _, index, at in sorted(choices):
        others = [claps[other] for other in spots[at].claps]
        alike = all(other[:2] == claps[index][:2] for other in others)
        close = all(np.hypot(*np.subtract(o[:2], claps[index][:2])) < _SAME_NOTED_M for o in others)
        if index not in tied and (alike or (close and not faults)):
            spots[at].claps.append(index)
            tied.add(index)
