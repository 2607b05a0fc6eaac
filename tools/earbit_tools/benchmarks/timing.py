"""Timing two sides on the same inputs, and the rows that suites report."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from earbit.core import INSTRUCTION_SET
from earbit.errors import EarbitError

Row = dict[str, Any]
Side = Callable[[Any], Any]

EARBIT = "earbit"
LEAST_AGREEMENT = 0.998  # short of 1, as a mote on a region's boundary may fall either way

# A child's peak memory starts from its parent's, so the parent must be a small, fresh process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timing(NamedTuple):
    name: str
    seconds: float
    """For one input."""
    answers: list[Any]


class ProcessCost(NamedTuple):
    seconds: float
    peak_mb: float


def describe_machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, the core's {INSTRUCTION_SET} build"
    )


def race(sides: Mapping[str, Side], inputs: Sequence[Any], passes: int = 3) -> list[Timing]:
    """Each side's mean time over the inputs, in its best pass. The sides take turns."""
    timings: list[list[Timing]] = [[] for _ in sides]
    for _ in range(passes):
        for passed, (name, side) in zip(timings, sides.items(), strict=True):
            start = perf_counter()
            answers = [side(one) for one in inputs]
            passed.append(Timing(name, (perf_counter() - start) / len(inputs), answers))
    return [fastest(passed) for passed in timings]


def fastest(timings: Sequence[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.seconds)


def compared(
    work: str, ours: Timing, peer: Timing, target: float | None, agreement: float | None = None
) -> Row:
    """`target` is the speed-up aimed at; `agreement` is the share of answers that are the same."""
    speedup = peer.seconds / ours.seconds
    return {
        "work": work,
        "earbit_ms": ours.seconds * 1e3,
        "peer_ms": peer.seconds * 1e3,
        "peer": peer.name,
        "speedup": speedup,
        "target": target,
        "met": None if target is None else speedup >= target,
        "agreement": agreement,
        "agrees": None if agreement is None else agreement >= LEAST_AGREEMENT,
    }


def figure(work: str, value: float, least: float | None = None, most: float | None = None) -> Row:
    row: Row = {"work": work, "value": value, "target": None, "met": None}
    if least is not None:
        row |= {"target": f">= {least:g}", "met": bool(value >= least)}
    if most is not None:
        row |= {"target": f"<= {most:g}", "met": bool(value <= most)}
    return row


def run_python(arguments: Sequence[object], output: Path) -> ProcessCost:
    """Run a whole Python process, with its results going to `output`."""
    if not hasattr(os, "wait4"):
        raise EarbitError("whole processes can be measured on Linux and macOS only")
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    with output.open("wb") as stream:
        done = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise EarbitError(f"a benchmarked process failed:\n{done.stderr}")
    seconds, peak = done.stderr.split()[-2:]
    return ProcessCost(float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10))
