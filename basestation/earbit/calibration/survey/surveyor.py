"""A whole survey: from onsets to bangs, spots, a fit, and what to tell of it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from earbit.calibration.survey.adjustment import Adjustment, Spreads
from earbit.calibration.survey.advice import NextClap, next_claps
from earbit.calibration.survey.bangs import LEAST_UNNOTED, RECORD_SD_M, find_bangs
from earbit.calibration.survey.findings import MoteFinding, judge
from earbit.calibration.survey.onsets import Onsets
from earbit.calibration.survey.spots import Spot, find_spots, reach_m, time_paths
from earbit.calibration.survey.whereabouts import Whereabouts, look_for_motes
from earbit.errors import InputError
from earbit.files.claps import Clap
from earbit.model.fixes import RADIUS_SIGMAS
from earbit.model.layout import Layout
from earbit.model.readings import Floats

MAX_MOTES = 1000  # the fit inverts a matrix of three rows a mote, some thirty times
_SLACKS_S = 0.06 * 0.6 ** np.arange(6)  # from a record's error down to a clock's
_STEPS = 4  # enough for the spreads to settle


class ClapFinding(NamedTuple):
    finding: Literal["used", "unheard", "wrong place", "wrong time"]
    bangs: int = 0
    heard: tuple[float, float, float] | None = None
    """The x, y and time at which the motes put it."""


class Survey(NamedTuple):
    motes: list[MoteFinding]
    claps: list[ClapFinding]
    next_claps: list[NextClap]
    noted: int
    unnoted: int
    """How many spots were used whose places were known, and how many others."""
    spreads: Spreads
    """How good the records, the noted places and the clocks proved to be."""

    @property
    def positions(self) -> Floats:
        """(N, 2) proposed places."""
        return np.array([(mote.x, mote.y) for mote in self.motes])


def survey(positions: ArrayLike, onsets: Onsets, claps: Sequence[Clap] = ()) -> Survey:
    """Check the (N, 2) recorded `positions` against the bangs among the onsets."""
    layout = Layout(positions)
    _check(layout, onsets, claps)
    fit, spots = _fit(layout, layout, np.full(layout.count, RECORD_SD_M), onsets, claps)
    found = _search(layout, fit)
    # With the swapped and the lost put right, the bangs may be sorted differently.
    first = [judge(fit, found, mote) for mote in range(layout.count)]
    sd_m = np.minimum([mote.radius_m / RADIUS_SIGMAS for mote in first], RECORD_SD_M)
    fit, spots = _fit(layout, Layout([(m.x, m.y) for m in first]), sd_m, onsets, claps, found)
    found = _search(layout, fit)
    motes = [judge(fit, found, mote) for mote in range(layout.count)]
    advice = next_claps(
        np.array([(mote.x, mote.y) for mote in motes]),
        np.array([whereabouts.belief.covariance for whereabouts in found]),
        np.array([not mote.placed and mote.finding != "bad clock" for mote in motes]),
        float(np.median(fit.reaches_m)),
    )
    noted = int(fit.trusted.sum())
    told = _clap_findings(fit, spots, claps)
    return Survey(motes, told, advice, noted, len(spots) - noted, fit.spreads)


def _check(layout: Layout, onsets: Onsets, claps: Sequence[Clap]) -> None:
    if not 3 <= layout.count <= MAX_MOTES:
        raise InputError(f"a survey takes 3 to {MAX_MOTES:,} motes, not {layout.count:,}")
    if len(onsets) and not 0 <= onsets.motes.min() <= onsets.motes.max() < layout.count:
        raise InputError(f"each onset's mote must be an index from 0 to {layout.count - 1}")
    if not all(np.isfinite(clap[:4]).all() and clap.within_s > 0 for clap in claps):
        raise InputError("each clap needs a finite place and time, and a positive within_s")


def _noted_place(spot: Spot, claps: Sequence[Clap]) -> Floats:
    return np.mean([claps[index][:2] for index in spot.claps] or [(np.nan, np.nan)], axis=0)


def _fit(
    records: Layout,
    believed: Layout,
    sd_m: Floats,
    onsets: Onsets,
    claps: Sequence[Clap],
    found: Sequence[Whereabouts] = (),
) -> tuple[Adjustment, list[Spot]]:
    bangs = find_bangs(believed, sd_m, onsets, claps)
    spots = find_spots(believed, onsets, bangs, claps)
    if not spots:
        raise InputError(
            f"found no bang among {len(onsets):,} onsets. Two motes must hear one at a noted spot, "
            f"or {LEAST_UNNOTED} one elsewhere; check the claps' times, or make a louder sound"
        )
    fit = Adjustment(
        records.positions,
        time_paths(believed, onsets, bangs, spots),
        np.array([spot.lead.place for spot in spots]),
        np.array([_noted_place(spot, claps) for spot in spots]),
        np.array([spot.lead.time_s for spot in spots]),
        np.array([reach_m(spot, believed) for spot in spots]),
    )
    for mote, whereabouts in enumerate(found):
        fit.restart(mote, *whereabouts.likeliest)
    fit.begin()
    for slack_s in (*_SLACKS_S, *[0.0] * _STEPS):
        fit.step(slack_s)
    return fit, spots


def _search(layout: Layout, fit: Adjustment) -> list[Whereabouts]:
    """Look for each mote everywhere, and fit again from the best places."""
    found = look_for_motes(layout, fit)
    for mote, whereabouts in enumerate(found):
        fit.restart(mote, *whereabouts.likeliest)
    fit.reweigh()
    for _ in range(_STEPS):
        fit.step()
    return found


def _clap_findings(
    fit: Adjustment, spots: Sequence[Spot], claps: Sequence[Clap]
) -> list[ClapFinding]:
    findings = [ClapFinding("unheard")] * len(claps)
    for spot, (x, y), trusted in zip(
        spots, fit.values[fit.spots].tolist(), fit.trusted, strict=True
    ):
        for index in spot.claps:
            clap = claps[index]
            time_s = min((at_s for _, at_s in spot.bangs), key=lambda s: abs(s - clap.time_s))
            found = ClapFinding("used", len(spot.bangs), (x, y, time_s))
            if not trusted:
                found = found._replace(finding="wrong place")
            elif abs(time_s - clap.time_s) > 3 * clap.within_s:
                found = found._replace(finding="wrong time")
            findings[index] = found
    return findings
