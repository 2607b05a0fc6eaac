"""A quick, smooth stand-in for a layout's mean squared error, to steer the search.

A source's place is as uncertain as other places would give the same bits. For a mote that fires
with chance p, let t = arcsin(sqrt(p)). The squared difference of two places' vectors of t is a
quarter of their Fisher distance, so exp(-2 |ta - tb|^2) has the width that the Cramér-Rao bound
gives nearby, and unlike the bound it also counts distant places that look alike. The stand-in is
the squared distance to such rivals, under those weights, averaged over sources. Rivals differ in
level too, as the localizer is not told the source's power.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.model.readings import Floats
from earbit_tools.plan.sound import PlannedSound
from earbit_tools.studies.tract import Tract

Singles = NDArray[np.float32]

_LEVELS_DB = np.arange(-40, 120, 0.125)  # at a mote, above its background
_RIVAL_LEVEL_SD_DB = 6.0  # how far a rival's power may be from the source's
_LEVEL_SD_DB = 2.0  # how much a fired mote's level varies from round to round
_RIVALS_PER_MOTE = 50  # more motes resolve finer errors, which takes closer rivals
_RIVAL_LIMITS = (1500, 3000)  # fewer make the stand-in noisy, and more make each step slow
_KEPT_RIVALS = 200  # each source's weightiest, which alone are weighed anew for a candidate


class _Places(NamedTuple):
    """Sources, and then their rivals."""

    xy: Singles
    level_db: Singles
    sources: int


class Confusion:
    def __init__(self, ground: Tract, sound: PlannedSound, rng: np.random.Generator) -> None:
        self._rng = rng
        self._sound = sound
        self._origin = ground.middle
        # The localizer knows the motes but not the boundary, so rivals fill its bays too.
        self._spots, self._rival_spots = (
            (area.sample(rng, 20_000) - self._origin).astype(np.float32)
            for area in (ground, Tract.around(ground.corners, "the boundary"))
        )
        self._slopes = _angle_slopes(sound).astype(np.float32)
        self._angles = np.cumsum(self._slopes) * np.float32(_LEVELS_DB[1] - _LEVELS_DB[0])

    def assess(self, positions: Floats) -> tuple[float, Floats]:
        """The stand-in and its (N, 2) gradient, on a fresh sample of places."""
        places = self._draw(160, len(positions))
        rows, dx, dy, squared = self._hear(places, positions)
        angles = self._angles[rows]
        weights, gaps = _rivalry(places, angles)
        errors = (weights * gaps).sum(axis=1, keepdims=True)
        pull = weights * (gaps - errors)
        own, rivals = np.split(angles, [places.sources])
        by_angle = np.vstack([pull @ rivals, pull.T @ own - pull.sum(axis=0)[:, None] * rivals])
        by_angle *= self._slopes[rows] / squared
        scale = 4 / places.sources * 10 * self._sound.exponent / math.log(10)
        gradient = np.column_stack([(by_angle * dx).sum(axis=0), (by_angle * dy).sum(axis=0)])
        return float(errors.mean()), scale * gradient

    def best_addition(self, positions: Floats, candidates: Floats) -> Floats:
        """The one of the (M, 2) candidates at which one more mote lowers the stand-in most."""
        places = self._draw(1000, len(positions))
        weights, gaps = _rivalry(places, self._angles[self._hear(places, positions)[0]])
        kept = np.argpartition(weights * (gaps + gaps.mean() / 100), -_KEPT_RIVALS)
        kept = kept[:, -_KEPT_RIVALS:]
        others = np.ones_like(weights)
        np.put_along_axis(others, kept, 0, axis=1)
        rest, rest_error = ((others * weights * term).sum(axis=1) for term in (1, gaps))
        weights, gaps = (np.take_along_axis(table, kept, axis=1) for table in (weights, gaps))
        errors = []
        for angles in self._angles[self._hear(places, candidates)[0]].T:
            own, rivals = np.split(angles, [places.sources])
            left = weights * np.exp(-2 * (own[:, None] - rivals[kept]) ** 2)
            total = left.sum(axis=1) + rest + 1e-30
            errors.append(np.mean(((left * gaps).sum(axis=1) + rest_error) / total))
        return candidates[np.argmin(errors)]

    def _draw(self, sources: int, motes: int) -> _Places:
        count = sources + int(np.clip(_RIVALS_PER_MOTE * motes, *_RIVAL_LIMITS))
        level_db = self._rng.normal(self._sound.snr_db, _RIVAL_LEVEL_SD_DB, count)
        level_db[:sources] = self._sound.snr_db
        rivals = self._rng.choice(self._rival_spots, count - sources, replace=False)
        xy = np.vstack([self._rng.choice(self._spots, sources, replace=False), rivals])
        return _Places(xy, level_db.astype(np.float32), sources)

    def _hear(
        self, places: _Places, positions: Floats
    ) -> tuple[NDArray[np.intp], Singles, Singles, Singles]:
        """For each place and mote: its row of `_LEVELS_DB`, dx, dy and 1 + distance squared."""
        x, y = (positions - self._origin).T.astype(np.float32)
        dx, dy = places.xy[:, :1] - x, places.xy[:, 1:] - y
        squared = 1 + dx * dx + dy * dy
        level_db = places.level_db[:, None] - 5 * self._sound.exponent * np.log10(squared)
        rows = (level_db - float(_LEVELS_DB[0])) / float(_LEVELS_DB[1] - _LEVELS_DB[0])
        return rows.clip(0, len(_LEVELS_DB) - 1).astype(np.intp), dx, dy, squared


def _rivalry(places: _Places, angles: Singles) -> tuple[Singles, Singles]:
    """(sources, rivals) weights that add up to 1 for each source, and squared distances."""
    own, rivals = np.split(angles - angles.mean(axis=0), [places.sources])
    weights = 4 * own @ rivals.T - 2 * (rivals * rivals).sum(axis=1)
    weights -= weights.max(axis=1, keepdims=True)
    # The floor keeps weights out of the denormal range, where arithmetic crawls.
    weights = np.exp(np.maximum(weights, -30))
    weights /= weights.sum(axis=1, keepdims=True)
    here, there = np.split(places.xy, [places.sources])
    gaps = (here**2).sum(axis=1)[:, None] - 2 * here @ there.T + (there**2).sum(axis=1)
    return weights, gaps


def _angle_slopes(sound: PlannedSound) -> Floats:
    """dt per dB at each of `_LEVELS_DB`: half the root of the Fisher information on the level."""
    scene = sound.scene(1)
    nodes, shares = np.polynomial.hermite_e.hermegauss(31)
    powers = 10 ** ((_LEVELS_DB[:, None] + sound.gain_sd_db * nodes) / 10)
    chance = (scene.firing_chance(powers) @ shares / shares.sum()).clip(0, 0.99)
    slopes = np.gradient(np.arcsin(np.sqrt(chance)), _LEVELS_DB)
    if not sound.lasting:
        return slopes
    above_db = _LEVELS_DB - 20 * math.log10(scene.threshold)
    return np.maximum(slopes, (above_db > 0) / (2 * math.hypot(_LEVEL_SD_DB, sound.gain_sd_db)))
