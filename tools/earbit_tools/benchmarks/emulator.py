"""What the emulator costs, and how soon and how well the demo finds its source."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from earbit.errors import EarbitError
from earbit_hil.deployment import Deployment, grid_site
from earbit_hil.station import VirtualStation
from earbit_hil.world import World

_SITES = (("esp32", 1, 600), ("esp32", 49, 60), ("esp32", 250, 30), ("nano33", 49, 30))


def speed(sites: Sequence[tuple[str, int, int]] = _SITES) -> Iterator[dict[str, Any]]:
    """Quiet sites in virtual time, with the base station and its store."""
    for board, motes, seconds in sites:
        began_cpu_s = _cpu_s()
        with tempfile.TemporaryDirectory() as scratch, World(step_s=1) as world:
            deployment = Deployment(world, grid_site(Path(scratch), motes, 10), board)
            with VirtualStation(deployment, keep=1) as station:
                station.run_until_all_decide()
                began_s = time.perf_counter()
                world.run(seconds)
                wall_s = time.perf_counter() - began_s
        yield {
            "board": board,
            "motes": motes,
            "times_real_time": seconds / wall_s,
            "cores_in_real_time": (_cpu_s() - began_cpu_s) / world.now_s,  # with the start-up
        }


def demo(options: Sequence[object] = ("--rounds", 60)) -> Iterator[dict[str, Any]]:
    """`earbit demo`, timed from outside."""
    command = [sys.executable, "-m", "earbit_tools", "demo", "--no-web", "--format", "jsonl"]
    command += map(str, options)
    began_s, began_cpu_s = time.perf_counter(), _cpu_s()
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as child:
            lines = [(time.perf_counter(), json.loads(line)) for line in child.stdout or ()]
        log.seek(0)
        if child.returncode:
            raise EarbitError(f"the demo failed: {log.read()}")
    fixed = [(at_s, line["fixes"][0], line["truth"][0]) for at_s, line in lines if line["fixes"]]
    errors_m = [math.hypot(a["x"] - b["x"], a["y"] - b["y"]) for _, a, b in fixed]
    yield {
        "rounds": len(lines),
        "with_a_fix": len(fixed),
        "first_fix_s": fixed[0][0] - began_s if fixed else None,
        "median_error_m": statistics.median(errors_m) if fixed else None,
        "cores": (_cpu_s() - began_cpu_s) / (time.perf_counter() - began_s),
    }


def _cpu_s() -> float:
    """Of this process and of its children that have ended."""
    return sum(os.times()[:4])
