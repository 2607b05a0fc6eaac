"""A likelihood over the plane, on cells that are small only where it matters."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from earbit.model.readings import Floats

LogLikelihood = Callable[[Floats, Floats], Floats]
"""Of (M, 2) points, each of which is unsure by its (M,) variance in square metres."""

_FIRST_CELLS = 31  # along each side; odd, so that one lies on the centre
_SPLIT_AT_ONCE = 60  # cells, each into nine
_BLUR = 0.4  # of a cell's side: with less, a sharp peak could hide between cells


class Guess(NamedTuple):
    """One circular Gaussian of a prior."""

    weight: float
    centre: Floats
    sd_m: float


class Cells(NamedTuple):
    points: Floats
    side_m: Floats
    log_likelihood: Floats

    @property
    def blur_m2(self) -> Floats:
        return np.square(_BLUR * self.side_m)

    def masses(self, prior: Sequence[Guess]) -> Floats:
        """(guesses, cells) prior times likelihood, up to a factor that all priors share."""
        x, y = self.points.T
        share = np.exp(self.log_likelihood - self.log_likelihood.max()) * self.side_m**2
        rows = []
        for weight, centre, sd_m in prior:
            variance = sd_m**2 + self.blur_m2
            squares = (x - centre[0]) ** 2 + (y - centre[1]) ** 2
            rows.append(weight * share * np.exp(-squares / (2 * variance)) / (2 * np.pi * variance))
        return np.array(rows)

    def log_evidence(self, prior: Sequence[Guess]) -> float:
        return float(np.log(self.masses(prior).sum()) + self.log_likelihood.max())


def explore(
    log_likelihood: LogLikelihood, prior: Sequence[Guess], half_side_m: float, finest_m: float
) -> Cells:
    """Cover a square about the first guess, and keep splitting the cells that hold the most."""

    def divided(centres: Floats, sides_m: Floats, parts: int) -> Cells:
        steps = (np.arange(parts) - parts // 2) / parts
        offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        points = (centres[:, None] + sides_m[:, None, None] * offsets).reshape(-1, 2)
        side_m = np.repeat(sides_m / parts, parts**2)
        return Cells(points, side_m, log_likelihood(points, np.square(_BLUR * side_m)))

    cells = divided(prior[0].centre[None], np.array([2.0 * half_side_m]), _FIRST_CELLS)
    depth = np.ceil(np.log(cells.side_m[0] / finest_m) / np.log(3))
    for _ in range(int(depth) + 1):
        mass = cells.masses(prior).sum(axis=0) * (cells.side_m > finest_m)
        kept, split = np.split(mass.argpartition(-_SPLIT_AT_ONCE), [-_SPLIT_AT_ONCE])
        parts = divided(cells.points[split], cells.side_m[split], 3)
        cells = Cells(*(np.concatenate([a[kept], b]) for a, b in zip(cells, parts, strict=True)))
    return cells
