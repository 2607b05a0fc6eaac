"""The mote settings that travel by radio, as a command's body."""

from binascii import crc32
from struct import calcsize, pack, unpack

from earbit_protocol.detectors import DETECTOR_NAMES

_SETTINGS = "<BHbHHBBB"
SETTINGS_BYTES = calcsize(_SETTINGS)
MAX_HEARTBEAT_ROUNDS = 40  # a gateway takes 60 silent rounds for a stalled radio
_RATE_STEPS = 100_000  # 16 bits then reach past the highest rate, 0.5


def pack_settings(settings: dict) -> bytes:
    """Pack the keys that `unpack_settings` returns; other keys are ignored."""
    return pack(
        _SETTINGS,
        DETECTOR_NAMES.index(settings["detector"]),
        round(settings["false_alarm_rate"] * _RATE_STEPS),
        round(settings["margin_db"] * 2),
        round(settings["band_low_hz"]),
        round(settings["band_high_hz"]),
        round(settings["min_probability"] * 100),
        settings["heartbeat_rounds"],
        1 if settings["details"] else 0,
    )


def unpack_settings(body: bytes) -> dict:
    detector, rate, margin, low, high, probability, heartbeat, flags = unpack(_SETTINGS, body)
    if detector >= len(DETECTOR_NAMES) or not rate or not heartbeat:
        raise ValueError("settings that this firmware cannot use")
    return {
        "detector": DETECTOR_NAMES[detector],
        "false_alarm_rate": rate / _RATE_STEPS,
        "margin_db": margin / 2,
        "band_low_hz": low,
        "band_high_hz": high,
        "min_probability": probability / 100,
        "heartbeat_rounds": heartbeat,
        "details": bool(flags & 1),
    }


def digest_settings(body: bytes) -> int:
    """What a heartbeat carries to show which settings are in force."""
    return crc32(body) & 0xFFFF
