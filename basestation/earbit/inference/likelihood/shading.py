"""Hills and buildings: a smooth map, for each mote, of how much better or worse it hears."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.inference.likelihood.area import Singles, squared_distances


class Shading(NamedTuple):
    """A sum of Gaussian bumps, which fades to nothing away from the spots that it was fitted on."""

    centres: Singles
    """(2, B)."""
    width: float
    heights: Singles
    """(N, B), added to the ln range."""

    def gains(self, motes: NDArray[np.intp], points: Singles) -> Singles:
        """(motes, M) for sources at (2, M) points."""
        return self.heights[motes] @ bumps(self.centres, self.width, points)


def bumps(centres: Singles, width: float, points: Singles) -> Singles:
    """(B, M) height of each unit bump at each point."""
    return np.exp(-np.minimum(squared_distances(centres, points) / (2 * width**2), 30))
