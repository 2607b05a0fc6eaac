"""When a file was made here, which no copy of it can keep."""

import ctypes
import os
import struct
import sys
from pathlib import Path

# From statx(2), which Python does not wrap.
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX = struct.Struct("=I76xqI164x")  # stx_mask, and stx_btime in seconds and nanoseconds


def birth_ns(path: Path) -> int | None:
    """None if the filesystem does not say, and off Linux, where a copy may keep it."""
    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    answer = ctypes.create_string_buffer(_STATX.size)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return None
    mask, seconds, nanoseconds = _STATX.unpack(answer.raw)
    return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME else None
