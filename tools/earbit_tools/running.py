"""What the commands that run until stopped have in common: logs, signals and printed rounds."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from earbit.daemon.listener import Listener, Update
from earbit.files.records import round_record
from earbit.files.times import iso_time
from earbit.model.records import Round
from earbit_tools.output import RecordWriter, round_columns

# syslog's priorities, which the journal reads from the start of a line.
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_ERROR_PRIORITY = 3


class _JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"<{_PRIORITIES.get(record.levelno, _ERROR_PRIORITY)}>{super().format(record)}"


def _stderr_is_journal() -> bool:
    try:
        stat = os.fstat(sys.stderr.fileno())
    except (OSError, ValueError):
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stat.st_dev}:{stat.st_ino}"


@contextmanager
def logging_to_stderr(level: int = logging.INFO) -> Iterator[None]:
    """Only Earbit's own messages: those of libraries may hold addresses with tokens."""
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JournalFormatter() if _stderr_is_journal() else plain)
    logger = logging.getLogger("earbit")
    before = logger.level
    logger.addHandler(handler)
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before)


@contextmanager
def stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C, SIGTERM and the loss of the terminal call `stop`."""
    is_main = threading.current_thread() is threading.main_thread()
    signals = [signal.SIGINT, signal.SIGTERM]
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as by nohup
        signals.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: stop()) for number in signals if is_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interrupted_by_signals() -> AbstractContextManager[None]:
    """Each of those signals raises KeyboardInterrupt, so that temporary folders are removed."""

    def interrupt() -> None:
        raise KeyboardInterrupt

    return stopping_on_signals(interrupt)


def site_round_record(closed: Round) -> dict[str, Any]:
    """The line of `earbit locate`, with the time and how many motes were fused and fired."""
    values = closed.bits.values
    counts = {"motes": int((values >= 0).sum()), "fired": int((values == 1).sum())}
    record = round_record(closed.number, closed, closed.setup.frame)
    return {"round": closed.number, "time": iso_time(closed.time)} | counts | record


def site_round_columns(has_frame: bool, tracked: bool) -> list[str]:
    first, *rest = round_columns(has_frame, tracked)
    return [first, "time", "motes", "fired", *rest]


class Printer(Listener):
    """Prints each round. It calls `stop` after `rounds` of them, or when nobody reads any more."""

    def __init__(self, output_format: str, stop: Callable[[], None], rounds: int | None) -> None:
        self._format = output_format
        self._stop = stop
        self._left = rounds
        self._writer: RecordWriter | None = None

    def update(self, update: Update) -> None:
        if self._left == 0:
            return
        try:
            self._print(update.round)
        except BrokenPipeError:
            # Otherwise Python complains once more, when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self._left = 1
        if self._left is not None:
            self._left -= 1
            if self._left == 0:
                self._stop()

    def _print(self, closed: Round) -> None:
        record = site_round_record(closed)
        if self._writer is None:
            setup = closed.setup
            columns = site_round_columns(setup.frame is not None, setup.locate_settings["track"])
            wide = dict.fromkeys(("x", "y", "radius_m"), -1000.0) | {"lat": -90.0, "lon": -180.0}
            self._writer = RecordWriter(self._format, columns, sample=[record | wide])
        self._writer.write(record)
