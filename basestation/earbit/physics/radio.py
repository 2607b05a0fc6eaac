"""How far a radio reaches."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbit.physics.ground import OPEN, Ground, radio_loss_db, radio_reach_m
from earbit_protocol.radios import RadioProfile

_FADING_MARGIN_DB = 10  # five times the spread of a frame's power in the open


def reach_m(
    radio: RadioProfile, margin_db: float = _FADING_MARGIN_DB, ground: Ground = OPEN
) -> float:
    """The distance at which frames arrive `margin_db` above the sensitivity, on average."""
    budget_db = radio.power_dbm - radio.sensitivity_dbm - margin_db
    return radio_reach_m(budget_db, ground.radio_exponent, radio.frequency_hz)


def mean_loss_db(radio: RadioProfile, ground: Ground, metres: ArrayLike) -> NDArray[np.floating]:
    """Over all links of this length. Each has its own obstacles too: `ground.radio_link_sd_db`."""
    first_db = radio_loss_db(1, ground.radio_exponent, radio.frequency_hz)
    return first_db + 10 * ground.radio_exponent * np.log10(np.maximum(metres, 1))


def crossing_chance(
    radio: RadioProfile, ground: Ground, loss_db: ArrayLike
) -> NDArray[np.floating]:
    """That one frame is heard over a link with this loss, if no other is on the air."""
    from scipy.special import ndtr

    margin_db = np.subtract(radio.power_dbm - radio.sensitivity_dbm, loss_db)
    return ndtr(margin_db / ground.radio_fading_sd_db)
