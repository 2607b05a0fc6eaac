"""Readings as the blobs that the store keeps.

A round is a byte for each mote and then, if any mote gave details, a `_DETAILS` row for each that
fired. The high four bits of a mote's byte are 0, except where format 1 put a step of raised
threshold there. Each blob is deflated.
"""

import zlib

import numpy as np

from earbit.model.readings import EXCLUDED, FIRED, STATE_MASK, Codes, Hints, Readings
from earbit_protocol.records import LEVEL_STEPS_PER_DB

_DETAILS = np.dtype([("sound", "u1"), ("level", "u1"), ("onset_ms", "<u2")])
_STEP_SHIFT = 4  # to the high four bits
_STEP_OFFSETS_DB = np.array([0.0, *range(12, 102, 6)])
_RAW_DEFLATE = -12  # no header or checksum, which would double a quiet round


def pack_readings(readings: Readings) -> bytes:
    """The hints change seldom, and are packed apart."""
    data = readings.codes.tobytes()
    level_db, onset_s, sounds = readings.level_db, readings.onset_s, readings.sounds
    if level_db is not None and onset_s is not None and sounds is not None:
        fired = readings.fired
        rows = np.zeros(np.count_nonzero(fired), _DETAILS)
        rows["sound"] = sounds[fired]
        rows["level"] = np.rint(np.fmax(level_db[fired], 0) * LEVEL_STEPS_PER_DB)
        rows["onset_ms"] = np.rint(np.fmax(onset_s[fired], 0) * 1000)
        data += rows.tobytes()
    return _deflate(data)


def unpack_readings(blob: bytes, motes: int, hints: Hints | None = None) -> Readings:
    data = _inflate(blob)
    codes = data[:motes].reshape(motes)
    if len(data) > motes:
        rows = np.zeros(motes, _DETAILS)
        rows[codes & STATE_MASK == FIRED] = data[motes:].view(_DETAILS)
        told = np.where(rows["sound"], 1, np.nan)
        level_db, onset_s = rows["level"] / LEVEL_STEPS_PER_DB, rows["onset_ms"] / 1000
        return Readings(codes, told * level_db, told * onset_s, rows["sound"], hints=hints)
    steps = codes >> _STEP_SHIFT
    if not np.count_nonzero(steps):
        return Readings(codes, hints=hints)
    codes = codes & np.uint8(STATE_MASK | EXCLUDED)
    offsets_db = _STEP_OFFSETS_DB[steps] * ~np.isnan(Readings(codes).values)
    return Readings(codes, offsets_db=offsets_db if offsets_db.any() else None, hints=hints)


def pack_hints(hints: Hints) -> bytes:
    return _deflate(hints.codes.tobytes())


def unpack_hints(blob: bytes, motes: int) -> Hints:
    return Hints(_inflate(blob).reshape(-1, motes))


def _deflate(data: bytes) -> bytes:
    packer = zlib.compressobj(3, zlib.DEFLATED, _RAW_DEFLATE, 4)
    return packer.compress(data) + packer.flush()


def _inflate(blob: bytes) -> Codes:
    return np.frombuffer(zlib.decompress(blob, _RAW_DEFLATE), np.uint8)
