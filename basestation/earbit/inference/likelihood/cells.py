"""A posterior over places, on square cells that are split wherever it is concentrated.

It covers all ground out to the horizon at once, so it keeps both sides of a line of
motes, and the long ridge behind a source outside. Nothing is random.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from earbit.inference.likelihood.area import HORIZON, Area, Singles, singles
from earbit.inference.likelihood.fixes import fix_of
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
_MOST_PASSES = 10
# However light they are: at first, the sharp peak amid a ring loses to a broad one outside.
_INSIDE_SPLITS = 4
_SMOOTH = 1.0  # a cell is smooth if its quarters have its own ln density, give or take this
_ROUGH_SHARE = 0.15  # splitting ends when less of the weight is rough
_LARGEST_SHARE = 0.08  # a cell with more is split even if it seems smooth
_NEGLIGIBLE_SHARE = 1e-5  # thousands of such cells could not move a 95% radius
_WARINESS = 6  # with less, the radius held under nine in ten of the sources outside


class Cells(NamedTuple):
    centres: Singles
    """(2, M)."""
    sides: Singles
    weights: Singles
    """(M,), adding up to 1."""
    log_evidence: float
    """ln of the likelihood, averaged over the prior."""

    @property
    def best(self) -> Singles:
        """(2, 1): the centre of the cell with the greatest density."""
        return self.centres[:, [(self.weights / self.sides**2).argmax()]]

    def far_chance(self, area: Area) -> float:
        return float(self.weights @ (area.outside_by(self.centres) > area.far))

    def fix(self, area: Area, range_m: float | None) -> Fix:
        """Given that the source is no far one."""
        near = area.outside_by(self.centres) <= area.far
        weights = self.weights * np.where(near, 1, 1e-9)
        weights /= weights.sum()
        side_m = math.exp(weights @ np.log(self.sides)) * area.unit_m
        cloud = Cloud(area.to_metres(self.centres), weights.astype(float), side_m)
        return fix_of(
            area, cloud, area.is_outside(self.centres), self.log_evidence, range_m, _WARINESS
        )


def weigh_cells(area: Area, centre: Singles, log_likelihood: LogLikelihood) -> Cells:
    """The posterior, from cells that are finest around a (2, 1) first guess."""

    def weigh(centres: Singles, sides: Singles) -> Singles:
        return log_likelihood(centres, sides) + area.log_prior(centres) + 2 * np.log(sides)

    centres, sides = _around_origin(math.ceil(math.log2(2 * (area.extent + HORIZON * area.far))))
    centres = centres + centre
    near = area.outside_by(centres) < HORIZON * area.far + sides / 2
    centres, sides = centres[:, near], sides[near]
    log_weights = weigh(centres, sides)
    rough = np.ones(len(sides), bool)
    for passes_left in reversed(range(_MOST_PASSES)):
        peak = log_weights.max()
        weights = np.exp(np.maximum(log_weights - peak, -40))
        total = weights.sum()
        rough |= weights > _LARGEST_SHARE * total
        if weights.dot(rough) < _ROUGH_SHARE * total or not passes_left:
            break
        wanted = weights * rough
        split = wanted >= max(_SPLIT_SHARE, np.sort(wanted)[-_MOST_SPLITS:][0])
        inside = wanted * ~area.is_outside(centres)
        split |= inside > np.sort(inside)[-_INSIDE_SPLITS - 1 :][0]
        parts = _quarters(centres[:, split], sides[split])
        log_parts = weigh(*parts)
        change = np.abs(log_parts + math.log(4) - log_weights[split].repeat(4))
        centres = np.hstack([centres[:, ~split], parts[0]])
        sides = np.concatenate([sides[~split], parts[1]])
        log_weights = np.concatenate([log_weights[~split], log_parts])
        rough = np.concatenate([rough[~split], change > _SMOOTH])
    kept = weights > _NEGLIGIBLE_SHARE
    return Cells(centres[:, kept], sides[kept], weights[kept] / total, float(peak + np.log(total)))


def tile(side: float, wanted_side: Callable[[Singles], Singles]) -> tuple[Singles, Singles]:
    """Centres and sides of the cells of a square around the origin, split until small enough."""
    centres, sides = np.zeros((2, 1), np.float32), np.full(1, side, np.float32)
    done = []
    while len(sides):
        small = sides <= wanted_side(centres)
        done.append((centres[:, small], sides[small]))
        centres, sides = _quarters(centres[:, ~small], sides[~small])
    all_centres, all_sides = zip(*done, strict=True)
    return np.hstack(all_centres), np.concatenate(all_sides)


@cache
def _around_origin(doublings: int) -> tuple[Singles, Singles]:
    return tile(
        2.0**doublings, lambda at: np.maximum(_SIDE_PER_DISTANCE * np.hypot(*at), _FINEST_SIDE)
    )


def _quarters(centres: Singles, sides: Singles) -> tuple[Singles, Singles]:
    parts = centres[:, :, None] + sides[:, None] * _CORNERS[:, None]
    return singles(parts.reshape(2, -1)), singles(sides / 2).repeat(4)
