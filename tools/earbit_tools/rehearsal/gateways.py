"""Puts up gateways as an installer would, trying each link, and sees whether motes must relay."""

from collections.abc import Sequence

import numpy as np

from earbit.model.layout import Layout
from earbit.model.readings import Floats, Mask
from earbit_hil.radio.air import Air, Position
from earbit_protocol.radios import RadioProfile
from earbit_tools.plan.radio import DEEPEST, NOWHERE, gateway_trials, greedy_cover, hop_counts

_MARGIN_DB = 6  # twice the fading among trees
_HOP_MARGIN_DB = 0  # none is needed in a tree, where each frame is sent until it is acknowledged
_BESIDE_M = 2.0  # along each axis, so that no gateway stands on a mote


def install(
    air: Air, radio: RadioProfile, motes: Floats, given: Sequence[Position], may_relay: bool
) -> tuple[list[Position], bool]:
    """The gateways' places, which are the `given` ones if any, and whether they need relays."""
    if given:
        covers = _usable(air, radio, np.array(given), motes, _MARGIN_DB)
        return list(given), may_relay and not covers.any(axis=0).all()
    direct = _within_one_hop(air, radio, motes)
    for places in gateway_trials(radio, motes, NOWHERE, len(direct)) if may_relay else ():
        boards = np.vstack([places + _BESIDE_M, motes])
        usable = _usable(air, radio, boards, boards, _HOP_MARGIN_DB)
        if hop_counts(usable, len(places)).max() <= DEEPEST:
            return _positions(boards[: len(places)]), True
    return direct, False


def _within_one_hop(air: Air, radio: RadioProfile, motes: Floats) -> list[Position]:
    """One in the middle if that reaches every mote, and otherwise as few as are found to."""
    between = (motes[:, None] + motes[Layout(motes).neighbours(3)[0]]).reshape(-1, 2) / 2
    places = np.vstack([motes.mean(axis=0), np.unique(between, axis=0), motes]) + _BESIDE_M
    covers = _usable(air, radio, places, motes, _MARGIN_DB)
    return _positions(places[[0] if covers[0].all() else greedy_cover(covers)])


def _usable(air: Air, radio: RadioProfile, ones: Floats, others: Floats, margin_db: float) -> Mask:
    budget_db = radio.power_dbm - radio.sensitivity_dbm - margin_db
    ends = _positions(others)
    losses_db = [[air.loss_db(one, other, radio) for other in ends] for one in _positions(ones)]
    return np.array(losses_db) <= budget_db


def _positions(points: Floats) -> list[Position]:
    return [(x, y) for x, y in points.tolist()]
