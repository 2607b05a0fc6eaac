"""Disks that are full or read-only, as the system sees them."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def full_disk():
    """No file can be written."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def run_with_read_only(folder, script):
    """Run Python that cannot write in the folder. Root gives up its right to ignore modes."""
    modes = {path: path.stat().st_mode for path in (folder, *folder.iterdir())}
    humble = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        command = [*humble, sys.executable, "-c", script]
        return subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
