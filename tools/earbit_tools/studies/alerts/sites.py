"""The layouts on which the whole job is tried."""

import math
from collections.abc import Callable

import numpy as np

from earbit.model.readings import Floats

_JITTER = 0.1  # in spacings: a mote hangs on the nearest good tree


def _grid(motes: int) -> Floats:
    side = math.ceil(math.sqrt(motes))
    return np.column_stack(np.divmod(np.arange(motes), side)).astype(float)


def _ring(motes: int) -> Floats:
    turns = np.arange(motes) * (2 * math.pi / motes)
    return np.column_stack([np.cos(turns), np.sin(turns)]) * (motes / (2 * math.pi))


def _road(motes: int) -> Floats:
    return np.column_stack([np.arange(motes), np.zeros(motes)])


def _ell(motes: int) -> Floats:
    along = np.arange(motes) - motes // 2
    return np.column_stack([np.maximum(along, 0), np.maximum(-along, 0)]).astype(float)


def _patches(motes: int) -> Floats:
    patch = _grid(motes // 2)
    return np.vstack([patch, patch + np.array([2 * patch.max() + 2, 1])])


LAYOUTS: dict[str, Callable[[int], Floats]] = {
    "grid": _grid,
    "ring": _ring,
    "road": _road,
    "L": _ell,
    "patches": _patches,
}


def lay_out(layout: str, motes: int, spacing_m: float, rng: np.random.Generator) -> Floats:
    places = LAYOUTS[layout](motes)
    return spacing_m * (places + rng.normal(0, _JITTER, places.shape))
