"""How strongly each radio sends, how faint a frame it hears, and so how far it reaches."""

from earbit.physics.ground import OPEN, radio_reach_m

ESPNOW, BLE = "espnow", "ble"
POWER_DBM = {ESPNOW: 20, BLE: 8}  # as the firmware sends
SENSITIVITY_DBM = {ESPNOW: -98, BLE: -95}  # at 1 Mbit/s


def reach_m(radio: str, power_dbm: float, margin_db: float = 10) -> float:
    """The distance on open ground at which frames arrive `margin_db` above the sensitivity."""
    return radio_reach_m(power_dbm - SENSITIVITY_DBM[radio] - margin_db, OPEN.radio_exponent)
