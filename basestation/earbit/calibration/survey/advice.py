"""Where more claps would do the most for the motes that are still unsure."""

from typing import NamedTuple

import numpy as np

from earbit.calibration.survey.onsets import HEARD_NEARBY, hearing
from earbit.model.readings import Floats, Mask

_CLAPS = 3  # later ones would depend on what these show
_BEARINGS = 8  # spots are tried round each unsure mote, on this many sides
_RANGES = (0.25, 0.5)  # and at these shares of a clap's reach
_PATH_SD_M = 5.0  # what one path tells: the spot's error and the clock's
_MOST_TRIED = 200  # motes, which bounds the work


class NextClap(NamedTuple):
    x: float
    y: float
    helps: list[int]
    """The unsure motes that should hear it, those that gain most first."""


def next_claps(places: Floats, covariances: Floats, unsure: Mask, reach_m: float) -> list[NextClap]:
    """Each in turn tells the most, in nats, of the unsure motes' (N, 2, 2) covariances."""
    wanted = np.flatnonzero(unsure)
    if len(wanted) == 0:
        return []
    turns = np.exp(2j * np.pi * np.arange(_BEARINGS) / _BEARINGS)
    steps = np.outer(_RANGES, reach_m * turns).ravel()
    around = places[wanted[:: 1 + len(wanted) // _MOST_TRIED], None]
    spots = (around + np.column_stack([steps.real, steps.imag])).reshape(-1, 2)
    away_m = places - spots[:, None]
    distance_m = np.maximum(np.linalg.norm(away_m, axis=2), 1.0)
    heard = hearing(distance_m, reach_m)
    # A clap's time is unknown, so one mote alone learns nothing from it.
    useful = (heard * np.clip(heard.sum(axis=1, keepdims=True) - heard, 0, 1))[:, wanted]
    along, covariances = (away_m / distance_m[..., None])[:, wanted], covariances[wanted]
    claps = []
    for _ in range(_CLAPS):
        leaning = np.einsum("mij,smj->smi", covariances, along)
        variance = (leaning * along).sum(axis=2) + _PATH_SD_M**2
        gains = useful * np.log(variance / _PATH_SD_M**2) / 2
        best = gains.sum(axis=1).argmax()
        hears = useful[best] > HEARD_NEARBY / 2
        order = np.argsort(-gains[best])
        if hears.any():
            x, y = spots[best].tolist()
            claps.append(NextClap(x, y, wanted[order[hears[order]]].tolist()))
        useful[best] = 0  # the same spot again would have the same errors
        told = leaning[best] * np.sqrt(hears / variance[best])[:, None]
        covariances = covariances - told[:, :, None] * told[:, None, :]
    return claps
