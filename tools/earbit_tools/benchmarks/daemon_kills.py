"""Kills a real daemon at random moments, and checks its store against what it had printed."""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from earbit.errors import EarbitError
from earbit.site import Site
from earbit.store import Store
from earbit.store.replay import replay
from earbit_hil.synthetic.field import SimulatedMotes, make_site
from earbit_hil.synthetic.ports import PortedField
from earbit_tools.benchmarks.timing import Row, figure
from earbit_tools.running import site_round_record

_ROUND_S = 0.1  # short, so that each start soon reaches a fix


class KillOutcome(NamedTuple):
    announced: int
    """Rounds that were printed with a fix."""
    lost: int
    damaged: int
    """Kills after which SQLite's own check failed."""
    unlike: int
    """Stored rounds that a replay does not reproduce."""


def measure(kills: int = 100) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        outcome = kill_repeatedly(Path(folder), kills)
    yield figure(f"{kills} kills: rounds announced with a fix", outcome.announced)
    yield figure("of those, missing from the store", outcome.lost, most=0)
    yield figure("integrity checks failed", outcome.damaged, most=0)
    yield figure("rounds that a replay does not reproduce", outcome.unlike, most=0)


def hasty_site(folder: Path) -> Site:
    """Short rounds, and a fix in each in which a mote fires."""
    motes = {"round_s": _ROUND_S, "heartbeat_rounds": 4}
    return make_site(
        folder, 64, motes=motes, locate={"assume_source": True}, web={"enabled": False}
    )


def start_daemon(site: Site, ports: Sequence[str]) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "earbit_tools", "run", str(site.path), "--quiet"]
    command += ["--format", "jsonl", *(f"--port={port}" for port in ports)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def kill_repeatedly(folder: Path, kills: int) -> KillOutcome:
    site = hasty_site(folder / "site")
    motes, rng = SimulatedMotes(site), random.Random(0)
    motes.sources = [(160, 180)]
    printed: list[dict[str, Any]] = []
    damaged = 0
    with PortedField(motes, folder) as field:
        for kill in range(kills):
            printed += _run_and_kill(site, field.paths, rng, during_start=kill % 5 == 4)
            with closing(sqlite3.connect(site.store_path)) as connection:
                damaged += connection.execute("PRAGMA integrity_check").fetchall() != [("ok",)]
    with Store(site.store_path) as store:
        stored = {one.number: site_round_record(one) for one in store.rounds()}
        unlike = sum(site_round_record(one) != stored[one.number] for one, _ in replay(store))
    fixed = [line for line in printed if line["fixes"]]
    lost = sum(stored.get(line["round"]) != line for line in fixed)
    return KillOutcome(len(fixed), lost, damaged, unlike)


def _run_and_kill(
    site: Site, ports: list[str], rng: random.Random, during_start: bool
) -> list[dict[str, Any]]:
    printed: list[dict[str, Any]] = []
    with start_daemon(site, ports) as process:
        assert process.stdout
        try:
            while not during_start and not (printed and printed[-1]["fixes"]):
                if not (line := process.stdout.readline()):
                    raise EarbitError("the daemon did not start again after it was killed")
                printed.append(json.loads(line))
            # A line follows a commit. Half of the kills aim at the next one, a round later.
            aimed_s = _ROUND_S - rng.uniform(0, 0.005)
            time.sleep(rng.uniform(0, 1) if during_start or rng.random() < 0.5 else aimed_s)
        finally:
            process.kill()
        return printed + [json.loads(line) for line in process.stdout if line.endswith("\n")]
