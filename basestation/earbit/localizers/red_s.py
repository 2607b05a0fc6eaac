"""Red-S (Javadi, Moosaei and Ciuonzo, 2019, section 4.1): the region that an SVM finds."""

import math
from functools import cached_property, lru_cache, partial

import numpy as np

from earbit.core.checks import checked_penalty, checked_sigma
from earbit.core.svm import Svm
from earbit.layout import Layout, Mask
from earbit.localizers.disc import DiscFinder
from earbit.localizers.region import RegionLocalizer
from earbit.options import Options
from earbit.results import Observation

_KEPT_KERNELS = 6


class RedS(RegionLocalizer):
    def __init__(self, layout: Layout, options: Options) -> None:
        super().__init__(layout, options)
        self._sigma = options.sigma and checked_sigma(options.sigma)
        self._c = options.c and checked_penalty(options.c)
        machine: type = Svm
        if options.solver == "cvxopt":
            from earbit.core.reference import ReferenceSvm as machine
        self._machine = lru_cache(_KEPT_KERNELS)(partial(machine, layout.centred))

    @cached_property
    def _discs(self) -> DiscFinder:
        return DiscFinder(self.layout)

    def region(self, observation: Observation) -> Mask:
        fired, known = observation.bits, observation.known
        if self._sigma and self._c:
            return self._fit(fired, known, self._sigma, self._c)
        if not fired.any():
            return fired.copy()
        disc = self._discs.find(fired, known)
        spacing = self.layout.spacing
        sigma = spacing * 2 ** (round(2 * math.log2(disc.radius / spacing)) / 2)
        region = self._fit(fired, known, self._sigma or sigma, self._c or 4 / len(disc.motes) ** 0.5)
        if not region.any():
            region[disc.motes] = True
        return region

    def _fit(self, fired: Mask, known: Mask, sigma: float, c: float) -> Mask:
        return (self._machine(sigma).decision(fired, known, c) > 0) & known
