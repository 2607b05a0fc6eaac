"""What is known of each mote in one round, as one byte a mote."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earbit_protocol.ladder import ladder_offset_db

Codes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The low two bits of a code are the state, the next is EXCLUDED, and the high four the ladder step.
PRESUMED = 0  # alive and silent, so quiet unless a report was lost
FIRED = 1
UNKNOWN = 2
QUIET = 3  # the mote said so
STATE_MASK = 3
EXCLUDED = 4  # disabled or found faulty: the bit is kept, but was left out of the fusion
STEP_SHIFT = 4

STATE_NAMES = ("presumed", "fired", "unknown", "quiet")

_CODES = np.arange(256)
_RAW = np.array([0, 1, np.nan, 0])[_CODES & STATE_MASK]
_FUSED = np.where(_CODES & EXCLUDED, np.nan, _RAW)
_OFFSETS_DB = np.array([ladder_offset_db(code >> STEP_SHIFT) for code in range(256)], dtype=float)
_OFFSETS_DB[np.isnan(_FUSED)] = 0
_RAW_DEFLATE = -12  # no header or checksum, which would double a quiet round
_NO_THRESHOLD = 255
_LOSS_STEPS = 100


def _deflate(values: Codes) -> bytes:
    packer = zlib.compressobj(3, zlib.DEFLATED, _RAW_DEFLATE, 4)
    return packer.compress(values.tobytes()) + packer.flush()


def _inflate(blob: bytes) -> Codes:
    return np.frombuffer(zlib.decompress(blob, _RAW_DEFLATE), np.uint8)


@dataclass(frozen=True, eq=False)
class Bits:
    """One round. Every array is in the order of the setup's motes."""

    codes: Codes

    @classmethod
    def unpack(cls, blob: bytes) -> Self:
        return cls(_inflate(blob))

    def pack(self) -> bytes:
        return _deflate(self.codes)

    @property
    def states(self) -> Codes:
        """Indices into STATE_NAMES."""
        return self.codes & np.uint8(STATE_MASK)

    @property
    def fired(self) -> Mask:
        return self.states == FIRED

    @property
    def known(self) -> Mask:
        return self.states != UNKNOWN

    @property
    def presumed(self) -> Mask:
        """Taken as quiet from silence alone."""
        return self.states == PRESUMED

    @property
    def excluded(self) -> Mask:
        return self.codes & EXCLUDED != 0

    @property
    def raw(self) -> Floats:
        """0, 1 or NaN for unknown."""
        return _RAW.take(self.codes)

    @property
    def values(self) -> Floats:
        """What a locator is given: `raw`, with NaN for the excluded motes too."""
        return _FUSED.take(self.codes)

    @property
    def offsets_db(self) -> Floats | None:
        """How far each fused mote had raised its threshold, or None if none had.

        A stuck mote sits at the top of the ladder, and must not make every round a loud one.
        """
        offsets_db = _OFFSETS_DB.take(self.codes)
        return offsets_db if np.count_nonzero(offsets_db) else None


@dataclass(frozen=True, eq=False)
class Hints:
    """What heartbeats add to the bits. Rounded before use, so that a replay sees the same."""

    codes: Codes  # (2, N)

    @classmethod
    def rounded(cls, loss: NDArray[np.floating], thresholds_db: NDArray[np.floating]) -> Self:
        levels = np.where(
            np.isnan(thresholds_db), _NO_THRESHOLD, np.clip(-2 * thresholds_db, 0, 254)
        )
        return cls(np.rint([np.nan_to_num(loss) * _LOSS_STEPS, levels]).astype(np.uint8))

    @classmethod
    def unpack(cls, blob: bytes) -> Self:
        return cls(_inflate(blob).reshape(2, -1))

    def pack(self) -> bytes:
        return _deflate(self.codes)

    @cached_property
    def loss(self) -> Floats:
        """The chance that a report of the mote does not arrive in time."""
        return self.codes[0] / _LOSS_STEPS

    @cached_property
    def thresholds_db(self) -> Floats:
        """The mote's usual threshold in dBFS; NaN if it has not told."""
        return np.where(self.codes[1] == _NO_THRESHOLD, np.nan, self.codes[1] / -2.0)
