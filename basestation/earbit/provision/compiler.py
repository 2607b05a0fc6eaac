"""Compiles MicroPython source for a board with mpy-cross."""

import subprocess
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

from earbit.errors import InputError

MPY_VERSION = (6, 3)  # of the files that the pinned mpy-cross writes
# In the order of bits 13:10 of `sys.implementation._mpy`. None has no native code.
ARCHITECTURES = (
    *(None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc"),
)
EMULATED_ARCH = "x64"  # which no real board has
_WINDOW_BITS = 10  # an emulated board unpacks with a window of this size on its heap


def compile_module(name: str, source: str, arch: str | None, line_numbers: bool = True) -> bytes:
    if arch not in ARCHITECTURES:
        raise InputError(f"{arch!r} is not one of {', '.join(filter(None, ARCHITECTURES))}")
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.py")
        path.write_text(source, "utf-8")
        options = [f"-march={arch}"] if arch else []
        options.append("-O0" if line_numbers else "-O3")
        process = mpy_cross.run(*options, "-s", path.name, str(path), stderr=subprocess.PIPE)
        _, errors = process.communicate()
        if process.returncode:
            raise InputError(f"{path.name} does not compile: {errors.decode().strip()}")
        return path.with_suffix(".mpy").read_bytes()


def stand_in(emulated: bytes, real: bytes) -> bytes:
    """An emulated board's module, deflated and padded to take the flash that the real one does.

    `earbit_hil.chip.storage` unpacks it on import.
    """
    return zlib.compress(emulated, 9, _WINDOW_BITS).ljust(len(real), b"\0")
