"""Puts up gateways as an installer would, trying each link, where the user has named no places."""

import numpy as np

from earbit.model.layout import Layout
from earbit.model.readings import Floats
from earbit_hil.radio.air import Air, Position
from earbit_protocol.radios import RADIOS
from earbit_tools.plan.radio import greedy_cover

_MARGIN_DB = 6  # twice the fading among trees
_BESIDE_M = 2.0  # along each axis, so that no gateway stands on a mote


def gateway_places(air: Air, radio: str, positions: Floats) -> list[Position]:
    """One in the middle if that reaches every mote, and otherwise as few as are found to."""
    layout = Layout(positions)
    between = (positions[:, None] + positions[layout.neighbours(3)[0]]).reshape(-1, 2) / 2
    places = np.vstack([positions.mean(axis=0), np.unique(between, axis=0), positions]) + _BESIDE_M
    spots, motes = ([(x, y) for x, y in points.tolist()] for points in (places, positions))
    budget_db = RADIOS[radio].power_dbm - RADIOS[radio].sensitivity_dbm - _MARGIN_DB
    covers = np.array([[air.loss_db(spot, mote) <= budget_db for mote in motes] for spot in spots])
    return [spots[index] for index in ([0] if covers[0].all() else greedy_cover(covers))]
