"""What the region methods share: from a region to a fix with a 95% radius."""

import math
from abc import abstractmethod

import numpy as np

from earbit.layout import Layout, Mask
from earbit.localizers.base import Localizer
from earbit.localizers.edge import Outline, printed_shift
from earbit.options import Options
from earbit.results import Fix, Observation, Result


class RegionLocalizer(Localizer):
    """A method that labels the motes, and places the source at the centroid of the region (24)."""

    default_edge = "deterministic"

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._edge = options.edge or self.default_edge
        self._outline = Outline(layout)
        x, y = layout.centred.T
        # One product with these gives a region's moments, or all distances from a point.
        self._powers = np.array([np.ones(layout.count), x, y, x * x + y * y])
        self._centre = layout.centre.tolist()

    @abstractmethod
    def region(self, observation: Observation) -> Mask:
        """The known motes that are judged to be near the source."""

    def locate(self, observation: Observation) -> Result:
        region = self.region(observation)
        count, x, y, spread = self.moments(region)
        if not count:
            return Result(True, region)
        dx, dy = self._outline.shift(x, y, spread)
        radius = 2 * self.layout.spacing + spread / 2
        if self._edge == "none":
            dx, dy = 0, 0
        if self._edge == "paper":
            dx, dy = printed_shift(self.layout, region, self.options.seed)
        return Result(True, region, [Fix(x + dx + self._centre[0], y + dy + self._centre[1], radius)])

    def moments(self, region: Mask) -> tuple[int, float, float, float]:
        """The count, the centroid in centred coordinates, and the RMS distance from it."""
        count, x, y, squares = self._powers.dot(region).tolist()
        if not count:
            return 0, 0.0, 0.0, 0.0
        x, y = x / count, y / count
        return int(count), x, y, math.sqrt(max(squares / count - x * x - y * y, 0.0))
