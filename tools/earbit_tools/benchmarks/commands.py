"""Whole processes, from start-up to the last line of output."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from earbit.errors import import_extra
from earbit_tools.benchmarks.recording import Recording
from earbit_tools.benchmarks.timing import EARBIT, Row, Timing, compared, run_python

_SIGMA, _C = 20, 0.5  # the paper's kernel width and penalty, as in the `core` suite
_STARTS = 15  # of each process, for a steady median


def against_scripts() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from locate(Path(scratch), motes=100, rounds=10_000)
        yield start_up(Path(scratch))


def locate(folder: Path, motes: int, rounds: int) -> Iterator[Row]:
    for module in ("pandas", "sklearn"):
        import_extra(module, "bench")
    recording = Recording(folder, motes, rounds)
    script = Path(__file__).with_name("sklearn_script.py")
    arguments = ["-P", script, recording.positions, recording.decisions, _SIGMA, _C]
    peer = Timing("script", run_python(arguments, recording.output).seconds, _fixes(recording))
    work = f"locate, {rounds:,} rounds of {motes} motes"

    options = ["--method", "red-s", "--sigma", _SIGMA, "--c", _C, "--edge", "none"]
    ours = Timing(EARBIT, recording.locate(*options, "--assume-source").seconds, _fixes(recording))
    # A mote on the boundary may fall either way, which moves a centroid by a metre or two.
    same = np.isclose(ours.answers, peer.answers, rtol=0, atol=3, equal_nan=True).all(axis=1)
    yield compared(f"{work}, Red-S", ours, peer, 5, float(same.mean()))
    yield compared(f"{work}, default", Timing(EARBIT, recording.locate().seconds, []), peer, 5)


def start_up(folder: Path) -> Row:
    """The target is to take under three times as long as importing click."""
    commands = (["-m", "earbit_tools", "--help"], ["-c", "import click"])
    runs = [[run_python(one, folder / "help").seconds for one in commands] for _ in range(_STARTS)]
    ours, peer = map(median, zip(*runs, strict=True))
    return compared("--help", Timing(EARBIT, ours, []), Timing("import click", peer, []), 1 / 3)


def _fixes(recording: Recording) -> list[tuple[float, float]]:
    rounds = (json.loads(line)["fixes"] for line in recording.output.read_text().splitlines())
    return [(fixes[0]["x"], fixes[0]["y"]) if fixes else (np.nan, np.nan) for fixes in rounds]
