"""Finds the MicroPython that emulated boards run, and installs it on first use."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from earbit.errors import EarbitError, import_extra

VERSION = "1.29.0"  # as the pinned mpy-cross and stubs
OLDEST = (1, 26)  # as on a real board
_REMEDY = "Set MICROPYTHON to a build of MicroPython's unix port, 1.26 or later, that has ffi."


def find_micropython() -> Path:
    """The interpreter that MICROPYTHON names, or else conda-forge's, kept in the user's cache."""
    override = os.environ.get("MICROPYTHON")
    if override:
        return _checked(Path(override).expanduser().absolute())
    return _installed(user_cache_path("earbit") / f"micropython-{VERSION}")


def native_arch() -> str | None:
    """What to compile for an emulated board. None means that it can run only bytecode."""
    return "x64" if platform.machine() == "x86_64" else None


@cache
def _checked(program: Path) -> Path:
    probe = "import sys, ffi, uctypes, vfs; print('MicroPython', *sys.implementation.version[:2])"
    try:
        run = subprocess.run(
            [program, "-c", probe], capture_output=True, stdin=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EarbitError(f"MICROPYTHON={program} does not run: {error}. {_REMEDY}") from error
    found = re.match(rb"MicroPython (\d+) (\d+)", run.stdout)
    if not found:
        raise EarbitError(f"MICROPYTHON={program} is not a suitable MicroPython. {_REMEDY}")
    major, minor = map(int, found.groups())
    if (major, minor) < OLDEST:
        raise EarbitError(f"MICROPYTHON={program} is version {major}.{minor}. {_REMEDY}")
    return program


def _installed(prefix: Path) -> Path:
    program = prefix / "bin" / "micropython"
    # Written last, so that an interrupted installation is done again.
    complete = prefix / "complete"
    if not (complete.exists() and program.exists()):
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.parent / f"{prefix.name}.lock"):
            if not (complete.exists() and program.exists()):
                _install(prefix)
                complete.touch()
    return program


def _install(prefix: Path) -> None:
    print(f"Installing MicroPython {VERSION} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix)  # whatever an interrupted installation left
    # In a process of its own: rattler starts threads, and the caller may have an event loop.
    run = subprocess.run(
        [sys.executable, "-m", __name__, prefix], capture_output=True, text=True, check=False
    )
    if run.returncode:
        cause = run.stderr.strip().rpartition("\n")[2]
        raise EarbitError(f"could not install MicroPython from conda-forge ({cause}). {_REMEDY}")


async def _download(prefix: Path) -> None:
    rattler = import_extra("rattler", "emulator")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(
        ["conda-forge"], [f"micropython=={VERSION}"], virtual_packages=machine
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    import asyncio

    asyncio.run(_download(Path(sys.argv[1])))
    os._exit(0)  # rattler's worker threads can abort an orderly shutdown
