"""How far a mote's radio reaches, and where gateways must stand for every mote to reach one."""

import math

import numpy as np

from earbit.model.readings import Floats, Mask
from earbit.physics import radio
from earbit.scene import distances
from earbit_protocol.radios import own_radio
from earbit_tools.studies.tract import Tract

_LATTICE_SPOTS = 600  # tried for a gateway, beside the motes' own places
_EXACT_UP_TO_MOTES = 150  # bounds the integer program; larger sites keep the greedy cover


def reach_m(chip: str) -> float:
    """On open ground, with a margin for fading."""
    return radio.reach_m(own_radio(chip))


def place_gateways(ground: Tract, positions: Floats, reach: float) -> Floats:
    """As few spots as were found to have every mote within reach, each amid its own motes."""
    spots = np.vstack([ground.cells(math.sqrt(ground.area / _LATTICE_SPOTS)), positions])
    gaps = distances(spots, positions)
    covers = gaps <= reach
    chosen = greedy_cover(covers)
    if len(chosen) > 1 and len(positions) <= _EXACT_UP_TO_MOTES:
        chosen = min(chosen, _least_cover(covers) or chosen, key=len)
    owners = gaps[chosen].argmin(axis=0)
    return spots[[gaps[:, owners == owner].max(axis=1).argmin() for owner in np.unique(owners)]]


def greedy_cover(covers: Mask) -> list[int]:
    """Serve the hardest mote first, from the spot that also serves most others."""
    chosen = []
    choices = covers.sum(axis=0)
    waiting = np.ones(covers.shape[1], dtype=bool)
    while waiting.any():
        hardest = np.flatnonzero(waiting)[choices[waiting].argmin()]
        spots = np.flatnonzero(covers[:, hardest])
        chosen.append(int(spots[covers[spots][:, waiting].sum(axis=1).argmax()]))
        waiting &= ~covers[chosen[-1]]
    return chosen


def _least_cover(covers: Mask) -> list[int]:
    """The set cover as an integer program, cut short after a fixed effort. Empty if it fails."""
    from scipy.optimize import LinearConstraint, milp

    rows, spots = np.unique(covers, axis=0, return_index=True)
    ones = np.ones(len(rows))
    every_mote = LinearConstraint(rows.T.astype(float), lb=1)
    found = milp(ones, constraints=every_mote, integrality=ones, options={"node_limit": 20})
    return [] if found.x is None else spots[found.x > 0.5].tolist()
