"""The board's heap, in the bytes of a 32-bit chip. The models' own share is not counted."""

import gc

from . import wire
from .core import Core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_gc: "Any" = gc  # CPython's has no `mem_free`
_GC_BLOCK_BYTES = 32  # MICROPY_BYTES_PER_GC_BLOCK: four words


class Heap:
    def __init__(self, core: Core) -> None:
        # Whether it has grown into the memory that an ESP32's Wi-Fi needs. It never shrinks.
        self.overgrown = False
        self._core = core
        self._most_bytes: int = core.config["heap_bytes"] + core.config["radio_heap_bytes"]
        self._percent: int = core.config["heap_percent"]
        self._ballast: object = None
        core.receivers[wire.HEAP] = self._report

    def limit(self) -> None:
        """Take up all of the interpreter's heap that the board does not have, holes first."""
        gc.collect()
        excess = _gc.mem_free() - self._most_bytes * self._percent // 100
        if excess < 0:
            raise MemoryError("the models have outgrown their share of the heap")
        ballast: object = None
        for _ in range(excess // _GC_BLOCK_BYTES):
            ballast = (ballast,)
        self._ballast = ballast

    def free_bytes(self) -> int:
        return _gc.mem_free() * 100 // self._percent

    def used_bytes(self) -> int:
        return self._most_bytes - self.free_bytes()

    def functions(self) -> "dict[str, Any]":
        same = {name: getattr(gc, name) for name in ("disable", "enable", "isenabled")}
        same["threshold"] = lambda amount: _gc.threshold(amount * self._percent // 100)
        return dict(
            same, collect=self._collect, mem_free=self.free_bytes, mem_alloc=self.used_bytes
        )

    def _collect(self) -> None:
        core = self._core
        gc.collect()
        self.overgrown |= self.used_bytes() > core.config["heap_bytes"]
        core.work(core.conditions["gc_pause_us"])

    def _report(self) -> None:
        gc.collect()
        self._core.link.send(wire.HEAP, self._core.now, self.used_bytes(), 0, 0, b"")
        self._core.link.flush()
