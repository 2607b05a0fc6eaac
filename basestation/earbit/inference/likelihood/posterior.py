"""What is known about one source after a round."""

from typing import NamedTuple

import numpy as np

from earbit.inference.likelihood.area import Singles
from earbit.model.fixes import Cloud
from earbit.model.readings import Mask


class Posterior(NamedTuple):
    hypotheses: Singles
    """(3, M)."""
    weights: Singles
    """(M,), adding up to 1."""
    cloud: Cloud
    """The position alone, in metres."""
    log_evidence: float
    """ln of the likelihood ratio against no source, averaged over the prior."""
    x: float
    y: float
    log_range: float
    variance: float
    """The expected squared distance of the source from (x, y)."""
    beyond: Mask
    """The points of the cloud that lie outside the area."""

    @property
    def outside(self) -> float:
        """The chance that the source does."""
        return float(self.cloud.weights.dot(self.beyond))

    def draw(self, count: int) -> Singles:
        """(3, count) hypotheses of equal weight, by systematic resampling."""
        total = self.weights.cumsum()
        marks = (np.arange(count, dtype=np.float32) + 0.5) * (total[-1] / count)
        return self.hypotheses[:, total.searchsorted(marks)]
