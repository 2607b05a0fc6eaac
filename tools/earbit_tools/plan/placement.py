"""Proposes positions."""

import math

import numpy as np

from earbit.model.readings import Floats
from earbit_tools.plan.confusion import Confusion
from earbit_tools.studies.tract import Tract

# Effort, which trades time for a better layout. The forecast judges whatever comes of it.
_LLOYD_STEPS = 40
_DESCENT_STEPS = 100
_FIRST_STEP_IN_SPACINGS = 0.08


def spread_evenly(ground: Tract, count: int, rng: np.random.Generator) -> Floats:
    """Lloyd's algorithm: each mote moves to the middle of the ground that is nearest to it."""
    from scipy.spatial import KDTree

    spots = ground.cells(math.sqrt(ground.area / max(40 * count, 2000)))
    positions = ground.grid(count)
    positions += rng.normal(0, 0.1 * math.sqrt(ground.area / count), positions.shape)
    for _ in range(_LLOYD_STEPS):
        owners = KDTree(positions).query(spots)[1]
        sizes = np.bincount(owners, minlength=count)
        sums = np.column_stack([np.bincount(owners, axis, count) for axis in spots.T])
        positions[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return ground.nearest(positions)


def refine(ground: Tract, positions: Floats, confusion: Confusion) -> Floats:
    """Stochastic descent on the confusion (Adam, with a falling step), staying on the ground."""
    spacing = math.sqrt(ground.area / len(positions))
    momentum, power = np.zeros_like(positions), np.zeros((len(positions), 1))
    for step in range(1, _DESCENT_STEPS + 1):
        _, gradient = confusion.assess(positions)
        momentum += max(0.2, 1 / step) * (gradient - momentum)
        power += max(0.05, 1 / step) * ((gradient**2).mean(axis=1, keepdims=True) - power)
        length = _FIRST_STEP_IN_SPACINGS * spacing * (1 - step / (_DESCENT_STEPS + 1))
        positions = ground.nearest(positions - length * momentum / np.sqrt(power + 1e-30))
    return positions


def walking_order(positions: Floats) -> Floats:
    """The same positions along a short open path from the south-west (2-opt)."""
    left = positions[np.argsort(positions.sum(axis=1))] @ np.array([1, 1j])
    for index in range(len(left) - 1):
        nearest = index + 1 + np.argmin(np.abs(left[index + 1 :] - left[index]))
        left[[index + 1, nearest]] = left[[nearest, index + 1]]
    while _uncross(left):
        pass
    return np.column_stack([left.real, left.imag])


def _uncross(path: np.ndarray) -> bool:
    """Reverse each stretch of the path whose reversal shortens it. False if there was none."""
    changed = False
    for start in range(1, len(path) - 1):
        before, first, ends = path[start - 1], path[start], path[start:]
        saved = abs(first - before) - np.abs(ends - before)
        saved[:-1] += np.abs(np.diff(ends)) - np.abs(ends[1:] - first)
        if saved.max() > 1e-6:
            stop = start + int(saved.argmax()) + 1
            path[start:stop] = path[start:stop][::-1].copy()
            changed = True
    return changed
