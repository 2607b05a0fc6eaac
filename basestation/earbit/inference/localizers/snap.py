"""SNAP, "subtract on negative, add on positive" (Michaelides and Panayiotou, 2009).

Every candidate position gains a point for each fired mote in reach and loses one for each quiet
mote. The original is told the source's reach. Here it is unknown, so it is searched for as well.
"""

import numpy as np

from earbit.inference.localizers.region import RegionLocalizer
from earbit.inference.observation import Observation
from earbit.model.fixes import Result
from earbit.model.readings import Floats, Mask

_RINGS = 24  # the ranges that are tried
_GRID = np.linspace(-1, 1, 13)
_COARSE_CANDIDATES = 128  # bounds the cost on a large site
# The shared radius reads a scattered region as doubt, and SNAP's is a disc whatever the bits.
_ROUNDNESS_ALLOWANCE = 1.1


class Snap(RegionLocalizer):
    """The region is the best disc, and the fix is the mean of the positions that tie for it."""

    def region(self, observation: Observation) -> Mask:
        return self._search(observation)[1]

    def locate(self, observation: Observation) -> Result:
        position, region = self._search(observation)
        moments = self.moments(region)
        if moments is None:
            return Result(True, region)
        radius = _ROUNDNESS_ALLOWANCE * self.radius(observation, region, moments)
        return Result(True, region, [self.fix(position.real, position.imag, radius)])

    def _search(self, observation: Observation) -> tuple[complex, Mask]:
        fired, known, layout = observation.bits, observation.known, self.layout
        if not fired.any():
            return 0j, fired.copy()
        places = layout.centred @ np.array([1, 1j])
        motes, votes = places[known], np.where(fired[known], 1.0, -1.0)
        smallest = float(layout.local_spacing[fired].min()) / 2
        candidates = self._seeds(places, fired)
        ties, reach = _best(candidates, motes, votes, smallest, max(layout.extent, 2 * smallest))
        position = ties[0]
        low, high = layout.low - layout.centre, layout.high - layout.centre
        for span in (reach, reach / 3):
            x = np.unique(np.clip(position.real + span * _GRID, low[0], high[0]))
            y = np.unique(np.clip(position.imag + span * _GRID, low[1], high[1]))
            near = abs(motes - position) < 1.5 * (reach + span)
            grid = (x + 1j * y[:, None]).ravel()
            ties, reach = _best(grid, motes[near], votes[near], reach / 1.5, reach * 1.5)
            position = ties.mean()
        distances = abs(places - position)
        return complex(position), known & (distances <= max(reach, distances[fired].min()))

    def _seeds(self, places: np.ndarray, fired: Mask) -> np.ndarray:
        """The fired motes with most fired neighbours, best first, then a spread of the rest."""
        indices = np.flatnonzero(fired)
        support = fired[self.layout.neighbours(8)[0][indices]].sum(axis=1)
        indices = indices[np.argsort(-support, kind="stable")]
        best, rest = np.split(indices, [_COARSE_CANDIDATES // 2])
        return places[np.concatenate([best, rest[:: 1 + len(rest) * 2 // _COARSE_CANDIDATES]])]


def _best(
    candidates: np.ndarray, motes: np.ndarray, votes: Floats, shortest: float, longest: float
) -> tuple[np.ndarray, float]:
    """The candidates with the top score, and the mean reach at which they have it."""
    reaches = np.geomspace(shortest, longest, _RINGS)
    rings = np.searchsorted(reaches, abs(candidates[:, None] - motes))
    rings += np.arange(len(candidates))[:, None] * (_RINGS + 1)
    weights = np.broadcast_to(votes, rings.shape)
    sums = np.bincount(rings.ravel(), weights.ravel(), len(candidates) * (_RINGS + 1))
    scores = sums.reshape(len(candidates), -1)[:, :-1].cumsum(axis=1)
    candidate, ring = np.nonzero(scores == scores.max())
    return candidates[candidate], float(reaches[ring[candidate == candidate[0]]].mean())
