"""`earbit run` in real time, measured from outside: load, latency, and latency under faults."""

import json
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earbit.errors import EarbitError
from earbit.network.calendar import monotonic
from earbit.site import Site
from earbit_hil.synthetic.field import SPACING_M, SimulatedMotes, make_site
from earbit_hil.synthetic.ports import PortedField
from earbit_tools.benchmarks.daemon_kills import start_daemon
from earbit_tools.benchmarks.timing import Row, figure

_BURST_BYTES = 1_200_000  # one a round, so that 100 rounds pass the target of 100 MB of noise
_BURST_LEAD_S = 0.002  # so that a burst straddles the deadline
_REACH_M = 3 * SPACING_M  # how far the source is heard, so that a few dozen motes fire


class Run(NamedTuple):
    cores: float
    peak_mb: float
    dropped: int
    """Rounds that were not printed, or lacked the bits of over 1% of the motes."""
    fixed: float
    latencies_ms: list[float]


def measure() -> Iterator[Row]:
    yield from load(10_000, 40, rounds=60)
    yield from latency(1000, rounds=300)
    yield from latency_under_faults(1000, rounds=100)


def load(motes: int, links: int, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run = _run(_site(Path(folder), motes), links, rounds)
    work = f"{motes} motes on {links} links"
    yield figure(f"{work}: cores", run.cores, most=0.5)
    yield figure(f"{work}: peak MB", run.peak_mb, most=512)
    yield figure(f"{work}: rounds dropped", run.dropped, most=0)
    yield figure(f"{work}: share of rounds with a fix", run.fixed)


def latency(motes: int, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run = _run(_site(Path(folder), motes), 4, rounds)
    yield from _latency_rows(f"{motes} motes", run)


def latency_under_faults(motes: int, rounds: int, round_s: float = 1.0) -> Iterator[Row]:
    """A webhook and a broker that never answer, and a link full of noise, all at once."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hung, noisy = (stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab")
        address = f"127.0.0.1:{hung.getsockname()[1]}"
        tables: dict[str, Any] = {
            "alerts": {"webhooks": [f"http://{address}/"]},
            "mqtt": {"url": f"mqtt://{address}"},
        }
        noise = _Noise(noisy)
        run = _run(_site(folder, motes, round_s, **tables), 4, rounds, noise)
    yield from _latency_rows(f"{motes} motes, hung outputs and noise", run)
    yield figure("noise read, MB", noise.sent / 1e6, least=100)
    yield figure("peak MB with them", run.peak_mb)


class _Noise:
    """A link that sends bytes with no line end, in bursts as fast as the daemon takes them."""

    def __init__(self, server: socket.socket) -> None:
        self.port = f"socket://127.0.0.1:{server.getsockname()[1]}"
        self.sent = 0
        self._server = server
        self._connection: socket.socket | None = None
        self._lock = threading.Lock()

    def plan_burst(self, at_s: float) -> None:
        timer = threading.Timer(at_s - monotonic(), self._burst)
        timer.daemon = True
        timer.start()

    def _burst(self) -> None:
        with self._lock, suppress(OSError):
            connection, self._connection = self._connection or self._server.accept()[0], None
            connection.sendall(b"\xa5" * _BURST_BYTES)
            self.sent += _BURST_BYTES
            # It is not kept after an error: the daemon hangs up on a link without a gateway.
            self._connection = connection


def _site(folder: Path, motes: int, round_s: float = 1.0, **tables: dict[str, Any]) -> Site:
    """The default settings, with the map on a free port."""
    return make_site(folder, motes, motes={"round_s": round_s}, web={"port": 0}, **tables)


def _latency_rows(work: str, run: Run) -> Iterator[Row]:
    if not run.latencies_ms:
        raise EarbitError("the daemon gave no fix")
    median, high = np.percentile(run.latencies_ms, [50, 99])
    yield figure(f"{work}: deadline to fix, median ms", median)
    yield figure(f"{work}: deadline to fix, 99th percentile ms", high, most=25)


def _run(site: Site, links: int, rounds: int, noise: _Noise | None = None) -> Run:
    if sys.platform != "linux":
        raise EarbitError("the daemon can be measured on Linux only")
    motes = SimulatedMotes(site, links, reach_m=_REACH_M)
    with (
        PortedField(motes, site.path) as field,
        start_daemon(site, field.paths + ([noise.port] if noise else [])) as process,
    ):
        assert process.stdout
        try:
            printed = _follow(process.stdout, motes, noise)
            list(islice(printed, site.settings.motes.heartbeat_rounds + 2))  # the motes show up
            began_s, began_cpu_s = monotonic(), _cpu_s(process.pid)
            lines = list(islice(printed, rounds))
            cores = (_cpu_s(process.pid) - began_cpu_s) / (monotonic() - began_s)
            peak_mb = _peak_mb(process.pid)
        finally:
            process.kill()
    whole = sum(line["motes"] >= 0.99 * len(site.motes) for line in lines)
    latencies_ms = [line["ms"] for line in lines if line["fixes"]]
    dropped = lines[-1]["round"] - lines[0]["round"] + 1 - whole
    return Run(cores, peak_mb, dropped, len(latencies_ms) / len(lines), latencies_ms)


def _follow(output: Iterable[str], motes: SimulatedMotes, noise: _Noise | None) -> Iterator[Row]:
    """The printed rounds with their delays, while a source walks around the middle of the site."""
    middle = motes.field.positions.mean(axis=0)
    time = None
    for count, text in enumerate(output):
        now, line = monotonic(), json.loads(text)
        # A gateway's clock slews back a little, which would flatter the delay.
        seen = filter(None, (time, motes.gateways[0].timeline))
        time = min(seen, key=lambda one: one.start_of(0), default=None)
        motes.sources = [
            middle + 2 * SPACING_M * np.array([np.cos(count / 50), np.sin(count / 50)])
        ]
        if time:
            if noise:
                noise.plan_burst(time.deadline_of(line["round"] + 1) - _BURST_LEAD_S)
            yield line | {"ms": 1000 * (now - time.deadline_of(line["round"]))}
    raise EarbitError("the daemon ended early")


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
