"""The ground that the motes cover, which is where sources are expected."""

import math

import numpy as np
from numpy.typing import NDArray

from earbit.layout import Layout
from earbit.results import Floats

Singles = NDArray[np.float32]

NEAR_FIELD_SQUARED = 0.01
"""Added to squared distances, because a source is not a mathematical point."""

_ANGLES = np.arange(32) * (2 * math.pi / 32)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_EDGE_SOFTNESS = 0.15
_OUTSIDE_SHARE = 0.002


class Area:
    """The layout in mote spacings, and a convex outline a little wider than its hull."""

    def __init__(self, layout: Layout) -> None:
        self.origin = layout.centre
        self.unit_m = layout.spacing
        self.motes: Singles = np.ascontiguousarray(layout.centred.T / self.unit_m, dtype=np.float32)
        self._plane = np.array([1, 1j]) @ self.motes
        self.count = layout.count
        self.extent = max(layout.extent / self.unit_m, 2.0)
        # In each direction the ground goes on for about the gap between the outermost motes:
        # hardly at all beyond a straight side, but well into a corner.
        along = np.sort(_DIRECTIONS @ self.motes, axis=1)
        gap = along[:, -1] - along[:, -min(3, self.count)]
        reach = along[:, -1] + np.minimum(0.7 * gap, 1.0)
        # Motes in a line still watch both sides of it.
        self._reach = reach + np.maximum(2 - reach - np.roll(reach, 16), 0) / 2
        self.high = self._reach[[0, 8]]
        self.low = -self._reach[[16, 24]]
        self.size = float(np.prod(self.high - self.low))

    def distances(self, x: float, y: float) -> Floats:
        """(N,) from one point to the motes."""
        return np.abs(self._plane - complex(x, y))

    def outside_by(self, points: Singles) -> Singles:
        """How far each of (2, M) points lies outside the outline; negative inside it."""
        return (_DIRECTIONS @ points - self._reach[:, None]).max(axis=0)

    def log_prior(self, points: Singles) -> Singles:
        """ln of the prior density at (2, M) points: flat inside, with a thin skirt outside."""
        beyond = np.maximum(self.outside_by(points), 0)
        skirt = 0.15 * self.extent
        inside = -0.5 * (beyond / _EDGE_SOFTNESS) ** 2
        density = np.logaddexp(inside, math.log(_OUTSIDE_SHARE) - beyond / skirt)
        return (density - math.log(self.size)).astype(np.float32, copy=False)

    def to_metres(self, points: Singles) -> Floats:
        """(2, M) points as (M, 2) positions in the layout's frame."""
        return points.T.astype(np.float64) * self.unit_m + self.origin

    def from_metres(self, positions: Floats) -> Singles:
        """The inverse of `to_metres`."""
        return np.ascontiguousarray((positions - self.origin).T / self.unit_m, dtype=np.float32)


def squared_distances(a: Singles, b: Singles) -> Singles:
    """(A, B) between (2, A) and (2, B) points."""
    squares = np.square(a[0, :, None] - b[0])
    squares += np.square(a[1, :, None] - b[1])
    squares += NEAR_FIELD_SQUARED
    return squares
