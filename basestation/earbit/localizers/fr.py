"""Fault recognition (Krishnamachari and Iyengar, 2004), as section 5 of the paper describes it."""

import numpy as np

from earbit.layout import Layout, Mask
from earbit.localizers.region import RegionLocalizer
from earbit.options import Options
from earbit.results import Observation


class FaultRecognition(RegionLocalizer):
    """Each mote takes the majority decision of its neighbours. A tie leaves its own."""

    default_edge = "none"

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._neighbours, _ = layout.neighbours(2 * max(1, round(layout.count**0.5 / 5)))

    def region(self, observation: Observation) -> Mask:
        votes = np.where(observation.bits, 1, -1) * observation.known
        return observation.known & (2 * votes[self._neighbours].sum(axis=1) + votes > 0)
