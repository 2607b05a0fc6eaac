"""A posterior over places, on square cells that are split wherever it is concentrated.

It covers all ground out to the horizon at once, so it keeps both sides of a line of
motes, and the long ridge behind a source outside. Nothing is random.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from earbit.inference.likelihood.area import HORIZON, Area, Singles, singles
from earbit.inference.likelihood.fixes import Centre, fix_of, mean_of
from earbit.model.fixes import Cloud, Fix

LogLikelihood = Callable[[Singles, Singles], Singles]
"""Of a source in each of M cells, from their (2, M) centres and (M,) sides."""

_FINEST_SIDE = 0.5  # at first, around the centre
_SIDE_PER_DISTANCE = 0.5  # further out, cells grow with their distance from it
_CORNERS = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]], dtype=np.float32) / 4
# A pass splits the heaviest cells that are still rough. A coarse cell may hide a peak that is many
# times its weight, so even light ones are tried.
_MOST_SPLITS = 64
_SPLIT_SHARE = 1e-5
_MOST_PASSES = 9  # from half a spacing to a thousandth of one
# However light they are: at first, the sharp peak amid a ring loses to a broad one outside.
_INSIDE_SPLITS = 4
_SMOOTH = 1.0  # a cell is smooth if its quarters have its own ln density, give or take this
_ROUGH_SHARE = 0.15  # splitting ends when less of the weight is rough
_LARGEST_SHARE = 0.08  # a cell with more is split even if it seems smooth
_NEGLIGIBLE_SHARE = 1e-5  # thousands of such cells could not move a 95% radius
_WARINESS = 6  # with less, the radius held under nine in ten of the sources outside
# Walls, slopes and clipped microphones can make levels point confidently to a wrong place.
_LOG_MISLED = math.log(0.02)
# Onsets that agree gain about 3 nats with each halving of a cell's side, until it is some 20 m.
_SEARCHES, _HOPE = 3, 3 / math.log(2)
# A rough likelihood hands on to a finer one its cells within this ln weight of the best.
_MOST_HANDED_ON, _HANDED_ON_WITHIN = 192, 14


@dataclass(frozen=True, eq=False)
class Cells:
    area: Area
    centres: Singles
    """(2, M)."""
    sides: Singles
    log_before: Singles
    """(M,) ln of the density before the last likelihood was taken in."""
    log_latest: Singles
    """(M,) ln of that likelihood."""

    @cached_property
    def log_evidence(self) -> float:
        """ln of all the likelihoods, averaged over the prior."""
        peak = self._log_weights.max()
        return float(peak + np.log(_exp(self._log_weights - peak).sum()))

    @cached_property
    def weights(self) -> Singles:
        """(M,), adding up to 1."""
        return _exp(self._log_weights - self.log_evidence)

    @property
    def best(self) -> Singles:
        """(2, 1): the centre of the cell with the greatest density."""
        return self.centres[:, [(self.log_before + self.log_latest).argmax()]]

    @property
    def far_chance(self) -> float:
        return min(float(self.weights @ (self.area.outside_by(self.centres) > self.area.far)), 1)

    def peaks(self, most: int, apart: float, within: float) -> Singles:
        """(2, K): the best place, and the next ones whose ln density is `within` this of it."""
        log_densities = self.log_before + self.log_latest
        left = np.flatnonzero(log_densities >= log_densities.max() - within)
        peaks: list[Singles] = []
        while len(left) and len(peaks) < most:
            peaks.append(peak := self.centres[:, [left[log_densities[left].argmax()]]])
            left = left[np.hypot(*(self.centres[:, left] - peak)) > apart]
        return np.hstack(peaks)

    def times(self, log_likelihood: LogLikelihood) -> "Cells":
        """With far sharper evidence, which may overrule all that has gone before."""
        log_before = np.logaddexp(
            self.log_before + self.log_latest,
            self.log_evidence + _LOG_MISLED + self.area.log_prior(self.centres),
        )
        return _refined(self.area, self.centres, self.sides, log_before, log_likelihood, _SEARCHES)

    def instead(self, log_likelihood: LogLikelihood, near: Singles, finest: float) -> "Cells":
        """With a finer likelihood in place of the last, which has shown where to look.

        Cells are first split down to a side of `finest` at the (2, 1) place `near`.
        """
        likeliest = np.argsort(-self._log_weights, kind="stable")[:_MOST_HANDED_ON]
        kept = np.abs(self.centres - near).max(axis=0) < self.sides
        kept[likeliest] |= self._log_weights[likeliest] > self.log_evidence - _HANDED_ON_WITHIN
        centres, sides, parents = _split_until(
            self.centres[:, kept],
            self.sides[kept],
            lambda at: np.maximum(np.hypot(*(at - near)), finest),
        )
        return _refined(self.area, centres, sides, self.log_before[kept][parents], log_likelihood)

    def fix(self, range_m: float | None = None, blur_m: float = 0, centre: Centre = mean_of) -> Fix:
        """Given that the source is no far one. `blur_m` is a further doubt, along each axis."""
        area = self.area
        weights = self.weights * np.where(area.outside_by(self.centres) <= area.far, 1, 1e-9)
        kept = weights > _NEGLIGIBLE_SHARE * weights.sum()
        centres, weights = self.centres[:, kept], weights[kept] / weights[kept].sum()
        side_m = math.exp(weights @ np.log(self.sides[kept])) * area.unit_m
        cloud = Cloud(area.to_metres(centres), weights, math.sqrt(side_m**2 + 12 * blur_m**2))
        outside = area.is_outside(centres)
        return fix_of(area, cloud, outside, self.log_evidence, range_m, _WARINESS, centre)

    @cached_property
    def _log_weights(self) -> Singles:
        return self.log_before + self.log_latest + 2 * np.log(self.sides)


def weigh_cells(area: Area, centre: Singles, log_likelihood: LogLikelihood) -> Cells:
    """The posterior, from cells that are finest around a (2, 1) first guess."""

    def with_prior(centres: Singles, sides: Singles) -> Singles:
        return log_likelihood(centres, sides) + area.log_prior(centres)

    centres, sides = _around_origin(math.ceil(math.log2(2 * (area.extent + HORIZON * area.far))))
    centres = centres + centre
    near = area.outside_by(centres) < HORIZON * area.far + sides / 2
    return _refined(area, centres[:, near], sides[near], 0 * sides[near], with_prior)


def either(posteriors: Sequence[Cells], log_evidences: Sequence[float]) -> Cells:
    """Of rival readings of the same evidence, in proportion to how well each explains it."""
    columns = (
        (one.centres, one.sides, one.log_before, one.log_latest + (log - one.log_evidence))
        for one, log in zip(posteriors, log_evidences, strict=True)
    )
    return Cells(posteriors[0].area, *map(np.hstack, zip(*columns, strict=True)))


def _refined(
    area: Area,
    centres: Singles,
    sides: Singles,
    log_before: Singles,
    log_likelihood: LogLikelihood,
    searches: int = 0,
) -> Cells:
    """A cell's quarters inherit its `log_before`. In the first `searches` passes, a coarse
    cell is split before a fine one of greater weight, since it may yet hide a far higher peak.
    """
    log_latest = log_likelihood(centres, sides)
    rough = np.ones(len(sides), bool)
    for done in range(_MOST_PASSES):
        log_sides = np.log(sides)
        log_weights = log_before + log_latest + 2 * log_sides
        weights = _exp(log_weights - log_weights.max())
        total = weights.sum()
        rough |= weights > _LARGEST_SHARE * total
        if done < searches:
            hopes = log_weights + _HOPE * np.minimum(log_sides, 0)
            wanted = _exp(hopes - hopes.max()) * rough
        elif weights.dot(rough) < _ROUGH_SHARE * total:
            break
        else:
            wanted = weights * rough
        split = np.zeros(len(sides), bool)
        split[np.argsort(-wanted, kind="stable")[:_MOST_SPLITS]] = True
        split &= wanted > _SPLIT_SHARE
        inside = wanted * ~area.is_outside(centres)
        split |= inside > np.sort(inside)[-_INSIDE_SPLITS - 1 :][0]
        if not split.any():
            break
        parts = _quarters(centres[:, split], sides[split])
        log_parts, kept = log_likelihood(*parts), ~split
        change = np.abs(log_parts - log_latest[split].repeat(4))
        centres = np.hstack([centres[:, kept], parts[0]])
        sides = np.concatenate([sides[kept], parts[1]])
        log_before = np.concatenate([log_before[kept], log_before[split].repeat(4)])
        log_latest = np.concatenate([log_latest[kept], log_parts])
        rough = np.concatenate([rough[kept], change > _SMOOTH])
    return Cells(area, centres, sides, log_before, log_latest)


def _exp(logs: Singles) -> Singles:
    """The floor keeps weights out of the denormal range, where arithmetic crawls."""
    return np.exp(np.maximum(logs, -60))


def tile(side: float, wanted_side: Callable[[Singles], Singles]) -> tuple[Singles, Singles]:
    """Centres and sides of the cells of a square around the origin, split until small enough."""
    return _split_until(np.zeros((2, 1), np.float32), np.full(1, side, np.float32), wanted_side)[:2]


def _split_until(
    centres: Singles, sides: Singles, wanted_side: Callable[[Singles], Singles]
) -> tuple[Singles, Singles, NDArray[np.intp]]:
    """Also gives the index of the cell that each came from."""
    parents, done = np.arange(len(sides)), []
    while len(sides):
        small = sides <= wanted_side(centres)
        done.append((centres[:, small], sides[small], parents[small]))
        centres, sides = _quarters(centres[:, ~small], sides[~small])
        parents = parents[~small].repeat(4)
    centres, sides, parents = (np.hstack(columns) for columns in zip(*done, strict=True))
    return centres, sides, parents


@cache
def _around_origin(doublings: int) -> tuple[Singles, Singles]:
    return tile(
        2.0**doublings, lambda at: np.maximum(_SIDE_PER_DISTANCE * np.hypot(*at), _FINEST_SIDE)
    )


def _quarters(centres: Singles, sides: Singles) -> tuple[Singles, Singles]:
    parts = centres[:, :, None] + sides[:, None] * _CORNERS[:, None]
    return singles(parts.reshape(2, -1)), singles(sides / 2).repeat(4)
