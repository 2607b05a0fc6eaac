"""Fault recognition (Krishnamachari and Iyengar, 2004), as section 5 of the paper describes it."""

import math

import numpy as np

from earbit.inference.localizers.region import RegionLocalizer
from earbit.inference.observation import Observation
from earbit.inference.options import Options
from earbit.model.layout import Layout
from earbit.model.readings import Mask


class FaultRecognition(RegionLocalizer):
    """Each mote takes the majority decision of its neighbours. A tie leaves its own.

    The paper gives no radio range. Neighbourhoods that grow as sqrt(N) serve the method best.
    """

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        pairs = min(math.ceil(0.4 * math.sqrt(layout.count)), 32)
        self._neighbours, _ = layout.neighbours(2 * pairs)

    def region(self, observation: Observation) -> Mask:
        fired, known = observation.bits, observation.known
        votes = 2 * fired.astype(np.int8) - known
        lead = votes + 2 * votes[self._neighbours].sum(axis=1)
        region = known & (lead > 0)
        if region.any() or not fired.any():
            return region
        # Every fired mote was outvoted. There is a source, so keep those that came closest.
        return fired & (lead == lead[fired].max())
