"""The naive baseline: the centroid of all fired motes."""

from earbit.layout import Mask
from earbit.localizers.region import RegionLocalizer
from earbit.observation import Observation


class Centroid(RegionLocalizer):
    def region(self, observation: Observation) -> Mask:
        return observation.bits.copy()
