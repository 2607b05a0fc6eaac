"""The Gaussian kernel matrix of a large layout as K = F F', in 192 bytes a mote.

A Gaussian is the convolution of two narrower ones. Along one axis, in units of sigma,

    exp(-(x - y)² / 2) = sqrt(2 / pi) ∫ exp(-(x - g)²) exp(-(y - g)²) dg.

On a grid of g with step 1/2 the sum matches the integral to 1e-8, and all but 16 terms are below
1e-7: float32's own precision. So a mote's row of F is a 16 by 16 window of grid cells, the outer
product of its weights along x and along y. This holds for any sigma and any layout.
"""

import math

import numpy as np
from numpy.typing import NDArray

from earbit.core._native import WINDOW
from earbit.model.readings import Floats

_STEP = 0.5  # of the grid, in sigmas


def factorise(points: Floats) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """For (N, 2) points in units of sigma: weights (N, 2 WINDOW) and starts (N, WINDOW).

    `starts` numbers the first cell of each line of a window. Cells in no window get no number.
    """
    cells = np.floor(points / _STEP)
    lines = np.arange(WINDOW)
    offsets = (points / _STEP - cells)[..., None] + (WINDOW // 2 - 1 - lines)
    weights = np.sqrt(_STEP * np.sqrt(2 / np.pi)) * np.exp(-((offsets * _STEP) ** 2))
    column, row = (_close_gaps(axis) for axis in cells.T)
    starts = (row[:, None] + lines) * (column.max() + WINDOW) + column[:, None]
    if starts.max() > len(points) * WINDOW * 4:
        starts = _close_gaps(starts.ravel()).reshape(starts.shape)
    return weights.astype(np.float32).reshape(len(points), -1), starts.astype(np.int32, order="C")


def _close_gaps(starts: np.ndarray) -> NDArray[np.int64]:
    """Renumber where runs of WINDOW cells start, keeping overlaps but no space between runs."""
    distinct, inverse = np.unique(starts, return_inverse=True)
    steps = np.minimum(np.diff(distinct, prepend=distinct[0]), WINDOW)
    return np.cumsum(steps, dtype=np.int64)[inverse]


def strip_order(points: Floats) -> NDArray[np.intp]:
    """Strips of 8 sqrt(N) motes, each sorted along its length: the solver's tiles are square."""
    count = len(points)
    strip = np.empty(count, np.intp)
    strip[np.argsort(points[:, 1], kind="stable")] = np.arange(count) // (8 * math.isqrt(count))
    return np.lexsort((points[:, 0], strip))
