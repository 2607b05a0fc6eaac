"""The naive baseline: the centroid of all fired motes."""

from earbit.inference.localizers.region import RegionLocalizer
from earbit.inference.observation import Observation
from earbit.model.readings import Mask


class Centroid(RegionLocalizer):
    def region(self, observation: Observation) -> Mask:
        return observation.bits.copy()
