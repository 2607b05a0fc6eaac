"""What months in the field cost, in virtual time: disk, memory and the speed of queries."""

import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from earbit.errors import EarbitError
from earbit.files.times import iso_time
from earbit.store import Store
from earbit_hil.synthetic.field import SimulatedMotes, VirtualSite, make_site
from earbit_tools.benchmarks.timing import Row, figure, run_python
from earbit_tools.running import logging_to_stderr

_DAY_ROUNDS = 86_400
_LAP_ROUNDS = 1000  # each with one incident and one reboot of the gateway
_SOUND_ROUNDS = 40  # a faint sound must outlast a gust
_COPIED_TABLES = ("rounds", "repairs", "hints", "telemetry", "checkpoints")
_WearCase = tuple[float, int]  # a firing rate, and the rounds that retention keeps, if it is set
_WEAR_CASES = (0.01, 0), (0.05, 0), (0.01, 3600)


def store(rounds: int = _DAY_ROUNDS, copies: int = 90, repeats: int = 3) -> Iterator[Row]:
    """A quiet day of 100 motes that lose a twentieth of their frames, then 90 copies of it."""
    with tempfile.TemporaryDirectory() as folder:
        site = make_site(Path(folder) / "site", 100)
        field = VirtualSite(site, SimulatedMotes(site))
        field.motes.loss = 0.05
        with logging_to_stderr(logging.ERROR), field.base:
            for _ in range(rounds):
                field.run(1)
        size_mb = site.store_path.stat().st_size / 1e6
        yield figure("100 quiet motes: MB a day", size_mb * _DAY_ROUNDS / rounds, most=10)
        _repeat_record(site.store_path, copies)
        with Store(site.store_path) as stored:
            start, end = stored.spans()[0].start, stored.spans()[-1].end
        middle, days = (start + end) / 2, f"{(end - start) / 86_400:.3g} days"
        hour = ["--from", iso_time(middle), "--to", iso_time(middle + 3600), "--format", "csv"]
        for work, (name, *options), most in (
            ("status", ["status"], 1),
            ("export an hour of rounds", ["export", *hour], 1),
            ("export an hour of raw bits", ["export", "--what", "bits", *hour], 1),
            ("replay an hour", ["replay", *hour], None),
        ):
            arguments = ["-m", "earbit_tools", name, site.path, *options]
            best_s = min(
                run_python(arguments, Path(folder) / "out").seconds for _ in range(repeats)
            )
            yield figure(f"{days}: {work}, s", best_s, most=most)


def wear(rounds: int = _DAY_ROUNDS // 4, cases: Sequence[_WearCase] = _WEAR_CASES) -> Iterator[Row]:
    """All that 100 quiet motes have Linux write, in whole pages, with every sync of a daemon."""
    for rate, kept_rounds in cases:
        with tempfile.TemporaryDirectory() as folder:
            retention = {"retention_days": kept_rounds / _DAY_ROUNDS} if kept_rounds else {}
            site = make_site(Path(folder), 100, motes={"false_alarm_rate": rate}, store=retention)
            field = VirtualSite(site, SimulatedMotes(site), durable=True)
            field.motes.loss = 0.05
            with logging_to_stderr(logging.ERROR), field.base:
                for _ in range(2 + 2 * kept_rounds):  # the first commit, and the first deletion
                    field.run(1)
                before = _written_bytes()
                for _ in range(rounds):
                    field.run(1)
            written_mb = (_written_bytes() - before) / 1e6
        if not written_mb:
            raise EarbitError(f"{folder} is not on a disk; set TMPDIR to a folder that is")
        work = f"100 quiet motes that fire in {rate:.0%} of rounds" + ", pruned" * bool(kept_rounds)
        yield figure(f"{work}: MB written a day", written_mb * _DAY_ROUNDS / rounds, most=30)


def memory(rounds: int = 1_000_000) -> Iterator[Row]:
    """Lossy air, and in every thousand rounds an incident and a gateway's reboot."""
    laps = rounds // _LAP_ROUNDS
    marks = [max(round(share * laps), 1) for share in (0.05, 0.25, 0.5, 0.75, 1)]
    resident_mb: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        site = make_site(Path(folder), 25)
        field = VirtualSite(site, SimulatedMotes(site, reach_m=60))
        field.motes.loss = 0.05
        with logging_to_stderr(logging.ERROR), field.base:
            for lap in range(1, laps + 1):
                field.motes.sources = [field.motes.rng.uniform(0, 200, 2).tolist()]
                field.run(_SOUND_ROUNDS)
                field.motes.sources = []
                field.base.receive("link0", field.links["link0"].reboot(), field.now)
                for _ in range(_LAP_ROUNDS - _SOUND_ROUNDS):
                    field.run(1)
                if lap in marks:
                    resident_mb[lap] = _resident_mb()
                    yield figure(f"resident MB after {lap * _LAP_ROUNDS} rounds", resident_mb[lap])
    # In the first quarter the caches fill, such as SQLite's.
    growth_mb = resident_mb[laps] - resident_mb[marks[1]]
    yield figure("growth after the first quarter, MB", growth_mb, most=2)
    yield figure(f"{rounds} rounds: incidents", field.base.counters["incidents"])


def _resident_mb() -> float:
    return int(_of_this_process("statm")[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def _written_bytes() -> int:
    """The kernel adds a page each time that a clean one is changed, also through mmap."""
    words = _of_this_process("io")
    return int(words[words.index("write_bytes:") + 1])


def _of_this_process(name: str) -> list[str]:
    path = Path("/proc/self", name)
    if not path.exists():
        raise EarbitError(f"this is measured from {path}, which only Linux has")
    return path.read_text().split()


def _repeat_record(path: Path, copies: int) -> None:
    """Lengthen the store's last span with copies of its rows."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        first, last = connection.execute("SELECT min(round), max(round) FROM rounds").fetchone()
        for table in _COPIED_TABLES:
            _, *columns = (row[1] for row in connection.execute(f"PRAGMA table_info({table})"))
            for copy in range(1, copies):
                connection.execute(
                    f"INSERT INTO {table} SELECT round + ?, {', '.join(columns)} FROM {table}"
                    " WHERE round <= ?",
                    (copy * (last - first + 1), last),
                )
                connection.commit()
