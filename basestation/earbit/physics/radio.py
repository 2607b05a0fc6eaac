"""How far a radio reaches."""

from earbit.physics.ground import OPEN, radio_reach_m
from earbit_protocol.radios import RadioProfile

_FADING_MARGIN_DB = 10  # five times the spread of a frame's power in the open


def reach_m(radio: RadioProfile, margin_db: float = _FADING_MARGIN_DB) -> float:
    """The distance on open ground at which frames arrive `margin_db` above the sensitivity."""
    return radio_reach_m(radio.power_dbm - radio.sensitivity_dbm - margin_db, OPEN.radio_exponent)
