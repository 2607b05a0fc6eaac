"""Where one mote may be, as points with their chances."""

from typing import NamedTuple, Self

import numpy as np

from earbit.model.readings import Floats

_NEGLIGIBLE = 1e-6  # of a cell's chance: a search's few thousand cells then lose under 1%
_MEDIAN_STEPS = 20  # from the mean; it need only come within a metre or so

# Points that stand for a unit Gaussian, each as likely as the next: a sunflower's spiral.
_TURNS = np.arange(400) + 0.5
_SPIRAL = np.sqrt(-2 * np.log(_TURNS / len(_TURNS))) * np.exp(1j * np.pi * (3 - 5**0.5) * _TURNS)
_UNIT_GAUSSIAN = np.column_stack([_SPIRAL.real, _SPIRAL.imag])


class Belief(NamedTuple):
    points: Floats
    chances: Floats

    @classmethod
    def of(cls, points: Floats, chances: Floats) -> Self:
        return cls(points[chances > _NEGLIGIBLE], chances[chances > _NEGLIGIBLE])

    @classmethod
    def gaussian(cls, mean: Floats, covariance: Floats) -> Self:
        points = mean + _UNIT_GAUSSIAN @ np.linalg.cholesky(covariance).T
        return cls(points, np.full(len(points), 1 / len(points)))

    @property
    def covariance(self) -> Floats:
        return np.cov(self.points.T, aweights=self.chances, bias=True)

    def radius_m(self, centre: Floats) -> float:
        """Of the circle about `centre` that holds 95%."""
        away_m = np.hypot(*(self.points - centre).T)
        order = away_m.argsort()
        return float(away_m[order[self.chances[order].cumsum().searchsorted(0.95)]])

    def error_m(self, place: Floats) -> float:
        return float(self.chances @ np.hypot(*(self.points - place).T))

    def risk(self, place: Floats, record: Floats, harm_m: float) -> float:
        """The chance that moving the record to this place loses more than `harm_m`."""
        gain_m = np.hypot(*(self.points - record).T) - np.hypot(*(self.points - place).T)
        return float(self.chances[gain_m < -harm_m].sum())

    def median(self) -> Floats:
        """The place of least expected error, by Weiszfeld's iteration."""
        place = self.chances @ self.points
        for _ in range(_MEDIAN_STEPS):
            pull = self.chances / np.hypot(np.hypot(*(self.points - place).T), 1.0)
            place = pull @ self.points / pull.sum()
        return place
