"""The firmware's logic on CPython: a board's ticks, and a radio that refuses misuse."""

import operator
import sys
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

from earbit_protocol import frames

PERIOD = 2**30


@dataclass(frozen=True)
class Tick:
    """Ticks wrap, so these can be neither ordered nor added."""

    value: int


def ticks_add(tick, delta_ms):
    assert type(delta_ms) is int and abs(delta_ms) < PERIOD // 2
    return Tick((tick.value + delta_ms) % PERIOD)


def ticks_diff(end, start):
    return (end.value - start.value + PERIOD // 2) % PERIOD - PERIOD // 2


class BoardTime:
    """`ms` counts from the start of a test. The ticks wrap soon after it."""

    def __init__(self, wrap_ms=1500):
        self.ms = 0
        self._start = Tick(PERIOD - wrap_ms)

    def ticks_ms(self):
        return Tick((self._start.value + self.ms) % PERIOD)

    def sleep_ms(self, duration_ms):
        self.ms += duration_ms

    def functions(self):
        own = {"ticks_ms": self.ticks_ms, "sleep_ms": self.sleep_ms}
        return own | {"ticks_add": ticks_add, "ticks_diff": ticks_diff}


def firmware_module(name):
    """Import a module that needs a board. The `time` fixture then gives it a test's own ticks."""
    # Outside that fixture, `earbit_hil.synthetic` runs the same modules on plain integers.
    plain = {"ticks_add": operator.add, "ticks_diff": operator.sub}
    sys.modules["machine"] = SimpleNamespace(unique_id=lambda: b"board!")
    try:
        with patch.multiple("time", create=True, ticks_ms=None, sleep_ms=None, **plain):
            return import_module(f"earbit_firmware.{name}")
    finally:
        del sys.modules["machine"]


class Radio:
    """`sent` holds (ms, frame). `on_send` plays whoever hears it."""

    copies = 2
    frame_bytes = 250
    start_ms = 100
    delay_us, jitter_us = 0, 1000

    def __init__(self, time):
        self.on = False
        self.ready = True
        self.starts = 0
        self.sent = []
        self.on_send = lambda frame: None
        self._time = time
        self._heard = []

    def start(self):
        assert not self.on
        self.on = True
        self.starts += 1

    def stop(self):
        assert self.on
        self.on = False
        self._heard.clear()

    def send(self, frame):
        assert self.on and self.ready and 0 < len(frame) <= self.frame_bytes
        self.sent.append((self._time.ms, frame))
        self.on_send(frame)

    def receive(self):
        assert self.on
        return self._heard.pop(0) if self._heard else None

    def is_ready(self):
        return self.ready

    def dropped(self):
        return 0

    def hear(self, *heard):
        if self.on:
            self._heard += [(frame, -70, self._time.ticks_ms()) for frame in heard]

    def sent_of(self, kind):
        return [(ms, frame) for ms, frame in self.sent if frames.read_envelope(frame)[0] == kind]
