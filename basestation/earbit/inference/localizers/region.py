"""What the region methods share: from a region to a fix with a 95% radius."""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from earbit.inference.localizers.base import Localizer
from earbit.inference.localizers.edge import Outline, printed_shift
from earbit.inference.observation import Observation
from earbit.inference.options import Options
from earbit.model.fixes import Fix, Result
from earbit.model.layout import Layout
from earbit.model.readings import Mask

# Motes that all stand in one place give no scale. This is about how far they can hear, in metres.
_LONE_RADIUS = 100.0


class Moments(NamedTuple):
    """Of a region, in the layout's centred coordinates."""

    motes: int
    x: float
    y: float
    spread: float
    """The RMS distance of its motes from (x, y)."""


class RegionLocalizer(Localizer):
    """A method that labels the motes, and places the source at the centroid of the region (24)."""

    default_edge = "none"

    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._edge = options.edge or self.default_edge
        self._outline = Outline(layout)
        self._origin_x, self._origin_y = layout.centre.tolist()
        x, y = layout.centred.T
        # One product with these gives a region's moments, or all distances from a point.
        self._powers = np.array([np.ones(layout.count), x, y, x * x + y * y])

    @abstractmethod
    def region(self, observation: Observation) -> Mask:
        """The known motes that are judged to be near the source."""

    def locate(self, observation: Observation) -> Result:
        region = self.region(observation)
        return Result(True, region, self.fixes(observation, region))

    def fixes(self, observation: Observation, region: Mask) -> list[Fix]:
        """The region's centroid, corrected for the site's edge. An empty region has no fix."""
        moments = self.moments(region)
        if moments is None:
            return []
        dx, dy = self._outline.shift(*moments)
        radius = self.radius(observation, region, moments)
        if self._edge != "deterministic":
            best_dx, best_dy = dx, dy
            dx = dy = 0.0
            if self._edge == "paper":
                dx, dy = printed_shift(self.layout, region, self.options.seed)
            radius = math.hypot(radius, dx - best_dx, dy - best_dy)
        return [self.fix(moments.x + dx, moments.y + dy, radius)]

    def fix(self, x: float, y: float, radius: float) -> Fix:
        """A fix in the layout's own frame, from centred coordinates."""
        return Fix(x + self._origin_x, y + self._origin_y, radius)

    def moments(self, region: Mask) -> Moments | None:
        count, x, y, squares = self._powers.dot(region).tolist()
        if not count:
            return None
        x, y = x / count, y / count
        return Moments(int(count), x, y, math.sqrt(max(squares / count - x * x - y * y, 0.0)))

    def radius(self, observation: Observation, region: Mask, moments: Moments) -> float:
        """The 95% radius. Its weights are a quantile regression on simulated scenes.

        See docs/region-methods.md for the scenes, and for how often it holds the source.
        """
        motes, x, y, spread = moments
        site = self.layout.extent**2
        if not site:
            return _LONE_RADIUS
        known = int(np.count_nonzero(observation.known))
        squares = np.dot((x * x + y * y, -2 * x, -2 * y, 1.0), self._powers)
        if known < len(squares):
            squares = squares[observation.known]
        # A disc here that held the region and its next few motes would have this radius, squared.
        rim = min(motes + 2, known - 1)
        squares.partition(rim)
        reach = squares.item(rim)
        if reach <= 1e-12 * site:
            reach = self.layout.spacing**2
        hits = int(np.count_nonzero(observation.bits & region))
        strays = int(np.count_nonzero(observation.bits)) - hits
        ragged_rim = reach * (1.7 / math.sqrt(rim + 1) + 0.02)
        scattered = 1.45 * max(0.0, spread * spread - reach / 2)
        chance_cluster = 0.1 * site * min(1.0, strays / max(hits, 1) ** 3)
        saturated = 0.3 * site * (motes / known) ** 8
        return math.sqrt(ragged_rim + scattered + chance_cluster + saturated)
