"""What is known about one source after a round."""

from typing import NamedTuple

import numpy as np

from earbit.likelihood.area import Singles


class Posterior(NamedTuple):
    hypotheses: Singles
    """(4, M). Those of a grid list each of its P places once for every range."""
    weights: Singles
    """(M,), adding up to 1."""
    place_weights: Singles
    """(P,) for the first P hypotheses' positions, summed over range."""
    pitch: float
    """The side of the square that each place stands for."""
    log_evidence: float
    """ln of the likelihood ratio against no source, averaged over the prior."""
    x: float
    y: float
    variance: float
    """The expected squared distance of the source from (x, y)."""
    outside: float
    """The chance that the source is outside the area."""
    log_range: float

    def draw(self, count: int) -> Singles:
        """(4, count) hypotheses of equal weight, by systematic resampling."""
        total = self.weights.cumsum()
        marks = (np.arange(count, dtype=np.float32) + 0.5) * (total[-1] / count)
        return self.hypotheses[:, total.searchsorted(marks)]
