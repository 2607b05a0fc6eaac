"""Finds the bangs among the onsets, while the motes' places are still rough.

An onset proposes the bang that best explains it and those around it: at a noted spot, or
anywhere. Proposals are then taken in order of their odds, and no onset serves two.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.calibration.survey.cells import Guess, explore
from earbit.calibration.survey.onsets import ECHO_SHARE, Indices, Onsets, densities, hearing
from earbit.files.claps import Clap
from earbit.inference.timing.air import air_columns
from earbit.model.layout import Layout
from earbit.model.readings import Floats, Mask
from earbit.physics.ground import SPEED_OF_SOUND_M_S

RECORD_SD_M = 20.0  # along each axis: a GPS under a canopy is 10 to 30 m off
BEYOND_M = 500.0  # how far outside the site a bang or a lost mote is looked for
LEAST_UNNOTED = 5  # motes: three place a bang, and the rest show that it is one
_OTHER_ERRORS_M = 8.0  # a noted spot's error and a clock's, with room to spare
_ROUGH_S = np.hypot(RECORD_SD_M, _OTHER_ERRORS_M) / SPEED_OF_SOUND_M_S
_LOOSE_M = 2 * RECORD_SD_M  # how far one step may shift a bang whose place was searched for
_ALIGNING_STEPS = 5  # the last changes next to nothing
_NEIGHBOURS = 8  # those round a mote of a grid
_SEARCH_ONSETS = 24  # enough to place a bang roughly; more only take time
# A mote beside a saw fires every other round or more. Its onsets may join a bang, but propose none.
_BUSY_RATE = 0.5
_MOST_STRAYS = 30  # likewise, within the leeway of a clap's time: that rate for a minute
_LEAST_LOG_ODDS = 3.0  # twenty to one
# Of a bang that nobody noted: one in 1,000 s, and at one of 1,000 places that can be told apart.
_UNNOTED_RATE = 1e-6
_REACHES = np.geomspace(0.5, 64, 8)  # in spacings, from a hand clap to a rifle


class Bang(NamedTuple):
    log_odds: float
    place: Floats
    time_s: float
    onsets: Indices
    """At most one of each mote."""
    noted: bool
    """Whether `place` is that of a clap."""


def find_bangs(layout: Layout, sd_m: Floats, onsets: Onsets, claps: Sequence[Clap]) -> list[Bang]:
    """The surest first. `sd_m` is how unsure each mote's place is."""
    finder = _Finder(layout, sd_m, onsets, claps)
    proposals, unexplained = [], np.ones(len(onsets), bool)
    for seed in range(len(onsets)):
        if unexplained[seed] and (bang := finder.propose(seed, unexplained)):
            proposals.append(bang)
            unexplained[bang.onsets] = False
    bangs = []
    for proposal in sorted(proposals, key=lambda bang: -bang.log_odds):
        if bang := finder.weigh(proposal.place, proposal.time_s, proposal.noted):
            bangs.append(bang)
            finder.free[bang.onsets] = False
    return bangs


def crossing_s(layout: Layout) -> float:
    """The longest that a bang takes to reach a mote."""
    return (layout.extent + BEYOND_M) / SPEED_OF_SOUND_M_S


class _Finder:
    def __init__(self, layout: Layout, sd_m: Floats, onsets: Onsets, claps: Sequence[Clap]) -> None:
        self.free = np.ones(len(onsets), bool)
        self._layout, self._onsets = layout, onsets
        self._sd_s = np.hypot(sd_m, _OTHER_ERRORS_M) / SPEED_OF_SOUND_M_S
        self._claps = np.array([clap[:4] for clap in claps]).reshape(-1, 4)
        self._neighbours = layout.neighbours(_NEIGHBOURS)[0]

    def propose(self, seed: int, unexplained: Mask) -> Bang | None:
        """The likeliest bang that this onset is part of."""
        mote, time_s = self._onsets.motes[seed], self._onsets.times_s[seed]
        proposals = []
        for place, noted in self._places(seed, unexplained):
            away_m = np.hypot(*(self._layout.positions[mote] - place))
            proposals.append(self.weigh(place, time_s - away_m / SPEED_OF_SOUND_M_S, noted))
        return max(filter(None, proposals), key=lambda bang: bang.log_odds, default=None)

    def weigh(self, place: Floats, time_s: float, noted: bool) -> Bang | None:
        """The bang at this place and about this time, if the free onsets bear one out."""
        onsets = self._onsets
        near = onsets.between(time_s - 1, time_s + crossing_s(self._layout))
        near = near[self.free[near]]
        motes, positions = onsets.motes[near], self._layout.positions
        told = positions[motes], onsets.times_s[near], self._sd_s[motes], onsets.stray_rates[near]
        place, time_s, ratios, log_prior = _align(*told, place, time_s, 0 if noted else _LOOSE_M)
        heard = hearing(np.hypot(*(positions - place).T), self._layout.spacing * _REACHES[:, None])
        by_reach = np.log(1 - heard + heard * np.bincount(motes, ratios, len(positions))).sum(
            axis=1
        )
        rate = self._rate_at(place, time_s) if noted else _UNNOTED_RATE
        log_odds = (
            np.logaddexp.reduce(by_reach) + log_prior + np.log(rate * _ROUGH_S / len(_REACHES))
        )
        chance = heard[by_reach.argmax(), motes]
        likely = np.flatnonzero(chance * ratios > 1 - chance)
        likely = likely[np.argsort(-ratios[likely])]
        members = near[likely[np.unique(motes[likely], return_index=True)[1]]]
        if log_odds < _LEAST_LOG_ODDS or len(members) < (2 if noted else LEAST_UNNOTED):
            return None
        return Bang(float(log_odds), place, time_s, members, noted)

    def _rates(self, time_s: float) -> Floats:
        """For each clap, how many bangs a second it leads one to expect at this time."""
        noted_s, within_s = self._claps[:, 2:].T
        return np.exp(-0.5 * ((time_s - noted_s) / within_s) ** 2) / within_s

    def _rate_at(self, place: Floats, time_s: float) -> float:
        here = (self._claps[:, :2] == place).all(axis=1)
        return float(self._rates(time_s)[here].sum() + _UNNOTED_RATE)

    def _places(self, seed: int, unexplained: Mask) -> Iterator[tuple[Floats, bool]]:
        """Where the onset's bang may have been, if neighbours heard something that goes with it."""
        onsets, positions = self._onsets, self._layout.positions
        mote, time_s, span_s = onsets.motes[seed], onsets.times_s[seed], crossing_s(self._layout)
        near = onsets.between(time_s - span_s, time_s + span_s)
        apart_m = np.hypot(*(positions[onsets.motes[near]] - positions[mote]).T)
        together = abs(onsets.times_s[near] - time_s) < apart_m / SPEED_OF_SOUND_M_S + 3 * _ROUGH_S
        near = near[together][apart_m[together].argsort(kind="stable")]
        others = set(onsets.motes[near[unexplained[near]]].tolist())
        support = len(others.intersection(self._neighbours[mote].tolist()))
        stray_rate = onsets.stray_rates[seed]
        if support:
            telling = stray_rate * self._claps[:, 3] < _MOST_STRAYS
            due = self._claps[telling & (self._rates(time_s) > _UNNOTED_RATE), :2]
            yield from ((place, True) for place in np.unique(due, axis=0))
        if support >= LEAST_UNNOTED - 2 and len(near) >= LEAST_UNNOTED and stray_rate < _BUSY_RATE:
            yield self._search(seed, near[:_SEARCH_ONSETS]), False

    def _search(self, seed: int, near: Indices) -> Floats:
        """The place from which most of these onsets set out together with the seed."""
        onsets, positions = self._onsets, self._layout.positions
        origin, (x, y) = positions[onsets.motes[seed]], positions[onsets.motes[near]].T
        after_s, rates = onsets.times_s[near] - onsets.times_s[seed], onsets.stray_rates[near]

        def log_likelihood(points: Floats, blur_m2: Floats) -> Floats:
            farther_m = np.sqrt((points[:, :1] - x) ** 2 + (points[:, 1:] - y) ** 2)
            farther_m -= np.hypot(*(points - origin).T)[:, None]
            variance = 2 * (_ROUGH_S**2 + blur_m2[:, None] / SPEED_OF_SOUND_M_S**2)
            squares = (after_s - farther_m / SPEED_OF_SOUND_M_S) ** 2 / variance
            return np.log1p(np.exp(-squares / 2) / np.sqrt(2 * np.pi * variance) / rates).sum(1)

        prior = [Guess(1.0, origin, 2 * self._layout.spacing)]
        cells = explore(log_likelihood, prior, 6 * self._layout.spacing, RECORD_SD_M)
        return cells.points[(cells.masses(prior)[0] / cells.side_m**2).argmax()]


class _Alignment(NamedTuple):
    place: Floats
    time_s: float
    ratios: Floats
    """Each onset's odds against being a stray."""
    log_prior: float
    """Of the air that it takes."""


def _align(
    heard_at: Floats,
    times_s: Floats,
    noise_s: Floats,
    stray_rates: Floats,
    place: Floats,
    time_s: float,
    sd_m: float,
) -> _Alignment:
    """Fit a bang's time and air to the onsets that suit it, and its place as far as `sd_m` lets."""
    fitted = np.zeros(6)  # time, place and air, in the units of their priors
    covariance: NDArray = np.eye(6)
    for _ in range(_ALIGNING_STEPS):
        away_m = heard_at - place
        distance_m = np.hypot(np.hypot(*away_m.T), 1.0)
        nearer = -away_m * (sd_m / SPEED_OF_SOUND_M_S / distance_m[:, None])
        columns = np.column_stack([np.full(len(away_m), _ROUGH_S), nearer, air_columns(away_m)])
        late_s = times_s - time_s - distance_m / SPEED_OF_SOUND_M_S
        sd_s = np.sqrt(noise_s**2 + ((columns @ covariance) * columns).sum(axis=1))
        direct, echo = densities(late_s - columns[:, 3:] @ fitted[3:], sd_s, ECHO_SHARE)
        weighted = columns.T * direct / (direct + echo + stray_rates) / noise_s**2
        covariance = np.linalg.inv(np.eye(6) + weighted @ columns)
        fitted = covariance @ weighted @ late_s
        time_s, place = time_s + _ROUGH_S * fitted[0], place + sd_m * fitted[1:3]
    return _Alignment(place, time_s, (direct + echo) / stray_rates, -np.sum(fitted[3:] ** 2) / 2)
