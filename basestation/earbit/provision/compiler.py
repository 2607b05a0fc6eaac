"""Compiles MicroPython source for a board with mpy-cross."""

import subprocess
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


def compile_module(name: str, source: str, arch: str | None) -> bytes:
    if arch not in ARCHITECTURES:
        raise InputError(f"{arch!r} is not one of {', '.join(filter(None, ARCHITECTURES))}")
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.py")
        path.write_text(source, "utf-8")
        march = [f"-march={arch}"] if arch else []
        process = mpy_cross.run(*march, "-s", path.name, str(path), stderr=subprocess.PIPE)
        _, errors = process.communicate()
        if process.returncode:
            raise InputError(f"{path.name} does not compile: {errors.decode().strip()}")
        return path.with_suffix(".mpy").read_bytes()
