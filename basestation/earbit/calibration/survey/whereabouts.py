"""Where each mote may be, looked for over the whole site with the other motes held as fitted.

Least squares knows only the nearest answer. This finds the mote that is far from its record, the
two that changed places, and the one that could as well be on the other side of the road.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from earbit.calibration.survey.adjustment import ASTRAY_M, WRONG_SHARE, Adjustment
from earbit.calibration.survey.bangs import BEYOND_M, RECORD_SD_M
from earbit.calibration.survey.belief import Belief
from earbit.calibration.survey.cells import Cells, Guess, explore
from earbit.calibration.survey.onsets import densities, hearing
from earbit.model.layout import Layout
from earbit.model.readings import Floats
from earbit.physics.ground import SPEED_OF_SOUND_M_S

SURE = 0.9  # the chance from which a mote is named
LEAST_AGREED = 3  # two paths meet somewhere whatever their times, so it takes a third
_WRONG_CLOCK_S = 0.25  # twice the worst error that a mote can report
_OFFSETS_TRIED = 6  # so that some are sure to be direct sounds
_LOOSE_SHARE = 0.2  # however good most records prove, this share may be only a GPS's
_SWAP_SHARE = 0.04  # of motes, those assumed swapped: half with a neighbour, and half with any
_NEIGHBOURS = 6  # as many as a mote has in a triangulation
_PARTNERS = 3  # the records nearest to where a mote seems to be are tried for a swap
_BEST_CELLS = 200  # enough to outline a ring of places
_FINEST_M = 1.5  # sound goes this far in 4 ms, which is as sharp as an onset is
_RECORDED, _LOOSE, _ASTRAY, _FAR, _SWAPPED = range(5)


@dataclass(eq=False)
class Whereabouts:
    cells: Cells
    prior: list[Guess]
    """From `_RECORDED` to `_FAR`. Each of `partners` adds one, at that mote's record."""
    partners: list[int]
    clock_wrong: float = 0.0
    """The chance that it is at its record after all, with a clock that is far out."""

    @cached_property
    def chances(self) -> Floats:
        """(guesses, cells), adding up to 1."""
        masses = self.cells.masses(self.prior)
        return masses / masses.sum()

    @property
    def misplaced(self) -> bool:
        return bool(self.chances[:_ASTRAY].sum() < 1 - SURE)

    def chance_at(self, partner: int) -> float:
        """That it hangs at this other mote's record, and that mote at its own."""
        return float(self.chances[_SWAPPED:][np.equal(self.partners, partner)].sum())

    @property
    def record(self) -> Floats:
        return self.prior[_RECORDED].centre

    @property
    def belief(self) -> Belief:
        return Belief.of(self.cells.points, self.chances.sum(axis=0))

    @property
    def likeliest(self) -> tuple[Floats, Floats, bool]:
        """The best place, the record that it is at or else itself, and whether it is at none."""
        guess = int(self.chances.sum(axis=1).argmax())
        place = self.cells.points[(self.chances[guess] / self.cells.side_m**2).argmax()]
        lost = _LOOSE <= guess < _SWAPPED
        return place, place if lost else self.prior[guess].centre, lost


def look_for_motes(layout: Layout, fit: Adjustment) -> list[Whereabouts]:
    late_s, slopes = fit.linearised()
    record_m, far_m = fit.spreads.record_m, max(BEYOND_M, layout.extent / 2)
    likelihoods = [_Likelihood(fit, mote, late_s, slopes) for mote in range(layout.count)]

    def look(mote: int, swaps: dict[int, Guess]) -> Whereabouts:
        record, likelihood = layout.positions[mote], likelihoods[mote]
        prior = [
            Guess(1 - _LOOSE_SHARE - WRONG_SHARE, record, record_m),
            Guess(_LOOSE_SHARE, record, max(record_m, RECORD_SD_M)),
            Guess(WRONG_SHARE / 2, record, ASTRAY_M),
            Guess(WRONG_SHARE / 2, record, far_m),
            *swaps.values(),
        ]
        cells = explore(likelihood.on_time, prior, layout.extent + BEYOND_M, _FINEST_M)
        found = Whereabouts(cells, prior, list(swaps))
        heard, agreed = fit.agreement(mote)
        if heard >= LEAST_AGREED and (agreed < SURE * heard or found.misplaced):
            home = prior[:_ASTRAY]
            late = explore(likelihood.off_time, home, 4 * home[_LOOSE].sd_m, 3 * _FINEST_M)
            log_odds = late.log_evidence(home) - cells.log_evidence(prior)
            found.clock_wrong = float(expit(log_odds + np.log(WRONG_SHARE / 2)))
        return found

    found = [look(mote, {}) for mote in range(layout.count)]
    for mote, swaps in _swaps(layout, found).items():
        found[mote] = look(mote, swaps)
    return found


def partner_of(mote: int, found: Sequence[Whereabouts]) -> int | None:
    """The mote that this one has surely changed places with. Both always say the same."""
    for other in found[mote].partners:
        if (found[mote].chance_at(other) + found[other].chance_at(mote)) / 2 > SURE:
            return other
    return None


class _Likelihood:
    """Of a mote's place, from the onsets that it gave and from the bangs that it missed."""

    def __init__(self, fit: Adjustment, mote: int, late_s: Floats, slopes: Floats) -> None:
        rows = fit.paths.motes == mote
        self._fit, self._spots = fit, fit.paths.spots[rows]
        self._forecast = fit.forecast(mote, late_s, slopes)
        self._by_spot = np.eye(len(fit.spots))[self._spots] / fit.paths.stray_rates[rows, None]

    def on_time(self, points: Floats, blur_m2: Floats) -> Floats:
        if len(self._spots) == 0:  # it may have been switched off, so its silence says nothing
            return np.zeros(len(points))
        return self._log_chance(*self._compare(points, blur_m2))

    def off_time(self, points: Floats, blur_m2: Floats) -> Floats:
        """If its clock is far out. Each of a few paths is tried as the measure of how far."""
        late_s, sd_s, heard = self._compare(points, blur_m2)
        offsets_s = late_s.T[:: 1 + len(self._spots) // _OFFSETS_TRIED]
        tried = [
            self._log_chance(late_s - offset_s[:, None], sd_s, heard)
            - (offset_s / _WRONG_CLOCK_S) ** 2 / 2
            for offset_s in offsets_s
        ]
        width_s = sd_s.mean(axis=1) / np.sqrt(len(self._spots))
        return np.max(tried, axis=0) + np.log(width_s / _WRONG_CLOCK_S)

    def _compare(self, points: Floats, blur_m2: Floats) -> tuple[Floats, Floats, Floats]:
        """At each point: how late each path is, give or take what, and each spot's audibility."""
        distance_m, travel_s = self._fit.travel_s(points)
        sd_s = np.sqrt(self._forecast.variance_s2 + blur_m2[:, None] / SPEED_OF_SOUND_M_S**2)
        late_s = self._forecast.travel_s - travel_s[:, self._spots]
        return late_s, sd_s, hearing(distance_m, self._fit.reaches_m)

    def _log_chance(self, late_s: Floats, sd_s: Floats, heard: Floats) -> Floats:
        direct, echo = densities(late_s, sd_s, self._fit.echo_share)
        return np.log(1 - heard + heard * ((direct + echo) @ self._by_spot)).sum(axis=1)


def _swaps(layout: Layout, found: list[Whereabouts]) -> dict[int, dict[int, Guess]]:
    """For each mote that may be swapped, a guess at each partner's record.

    Its weight is the chance of that swap, given all that the partner heard.
    """
    neighbours = layout.neighbours(_NEIGHBOURS)[0]

    def gain(mote: int, other: int) -> float:
        """How much better the other's record explains what this mote heard."""
        cells, prior = found[mote].cells, found[mote].prior
        there = Guess(1.0, layout.positions[other], prior[_RECORDED].sd_m)
        masses = cells.masses([there, *prior]).sum(axis=1)
        return float(masses[0] / masses[1:].sum())

    swaps: dict[int, dict[int, Guess]] = {}
    for mote, whereabouts in enumerate(found):
        for other in _candidates(layout, mote, whereabouts):
            near = other in neighbours[mote] or mote in neighbours[other]
            chance = _SWAP_SHARE / 2 * (near / _NEIGHBOURS + 1 / layout.count)
            gains = gain(other, mote), gain(mote, other)
            if chance * gains[0] * gains[1] > (1 - SURE) / 10:
                for one, two, told in (mote, other, gains[0]), (other, mote, gains[1]):
                    guess = Guess(
                        chance * told, layout.positions[two], whereabouts.prior[_RECORDED].sd_m
                    )
                    swaps.setdefault(one, {})[two] = guess
    return swaps


def _candidates(layout: Layout, mote: int, whereabouts: Whereabouts) -> list[int]:
    """The other records at which the mote's likelihood is greatest."""
    cells, sd_m = whereabouts.cells, whereabouts.prior[_RECORDED].sd_m
    mass = whereabouts.chances[_FAR]
    best = mass.argpartition(-_BEST_CELLS)[-_BEST_CELLS:]
    squares = np.square(cells.points[best, None] - layout.positions).sum(axis=2)
    variance = (sd_m**2 + cells.blur_m2[best])[:, None]
    support = mass[best] @ (np.exp(-squares / (2 * variance)) / variance)
    likeliest = support.argsort()[::-1][:_PARTNERS].tolist()
    return [other for other in likeliest if other != mote and support[other] > support[mote] / 10]
