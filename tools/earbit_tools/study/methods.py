"""The methods that a study compares: Earbit's own, and a researcher's plain functions."""

import inspect
import math
import sys
import traceback
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from earbit.errors import EarbitError, InputError
from earbit.layout import Layout
from earbit.likelihood.ladder import Ceilings
from earbit.locator import Locator
from earbit.results import Fix, Floats, Mask, Result
from earbit.scene import Scene

# A sound's rounds so far, each as its bits and offsets.
Rounds = Sequence[tuple[Floats, Floats | None]]
# Gives the result of the last of them. A function's region is empty and its radius NaN.
Estimator = Callable[[Rounds], Result]
_OFFERED = ("scene", "offsets_db")


@dataclass(frozen=True)
class Builtin:
    """A method of `Locator`, which is told the motes' false-alarm rate and no more."""

    name: str
    method: str
    options: Mapping[str, Any] = field(default_factory=dict)

    def build(self, layout: Layout, scene: Scene, learning: bool) -> Estimator:
        given: dict[str, Any] = {"assume_source": True, "false_alarm_rate": scene.false_alarm_rate}
        locator = Locator(layout, self.method, **(given | dict(self.options)))
        untaught = locator.state()

        def estimate(rounds: Rounds) -> Result:
            if not learning:
                locator.restore(untaught)
            if len(rounds) > 1:  # a live locator would remember the motes' steps on the ladder
                ceilings = Ceilings()
                for earlier in rounds[:-1]:
                    ceilings.learn(locator.observe(*earlier))
                state = locator.state() if learning else untaught
                locator.restore(state | {"ceilings": ceilings.state()})
            return locator.locate(*rounds[-1])

        return estimate


@dataclass(frozen=True)
class Function:
    """`function(positions, bits, **options)`, which returns (x, y), a list of them, or None.

    `target` is "module:function" or, with the text of the file in `source`, "file.py:function".
    The text travels with the method, so that a cluster's workers need no copy of the file.
    """

    name: str
    target: str
    options: Mapping[str, Any] = field(default_factory=dict)
    source: str | None = None

    def build(self, layout: Layout, scene: Scene, learning: bool) -> Estimator:
        function = self._guarded(_load, self.target, self.source)
        wanted = [name for name in _OFFERED if name in inspect.signature(function).parameters]
        nowhere: Mask = np.zeros(layout.count, dtype=bool)

        def estimate(rounds: Rounds) -> Result:
            bits, offsets_db = rounds[-1]
            offsets_db = np.zeros(len(bits)) if offsets_db is None else offsets_db.copy()
            offered = {"scene": scene, "offsets_db": offsets_db}
            extra = {name: offered[name] for name in wanted} | dict(self.options)
            # Copies, so that a function which changes its arguments cannot harm the next method.
            answer = self._guarded(function, layout.positions.copy(), bits.copy(), **extra)
            return Result(True, nowhere, self._fixes(answer))

        return estimate

    def _fixes(self, answer: Any) -> list[Fix]:
        try:
            points = np.asarray(() if answer is None else answer, dtype=float)
            if points.size and (points.ndim not in (1, 2) or points.shape[-1] != 2):
                raise ValueError("wrong shape")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.target} must return (x, y), a list of them, or None, not {answer!r:.80}"
            ) from error
        pairs = points.reshape(-1, 2).tolist()
        return [Fix(x, y, math.nan) for x, y in pairs if math.isfinite(x + y)]

    def _guarded(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except Exception as error:  # whatever a user's code raises is theirs to mend
            frames = traceback.extract_tb(error.__traceback__)
            place = self.target.rpartition(":")[0]
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == place]
            where = self.target + "".join(lines[-1:])
            raise EarbitError(f"{where}: {type(error).__name__}: {error}") from error


Method = Builtin | Function


@lru_cache(maxsize=64)
def _load(target: str, source: str | None) -> Callable[..., Any]:
    if source is None:
        function = resolve_name(target)
    else:
        path, _, name = target.rpartition(":")
        module = types.ModuleType(f"earbit_study_{Path(path).stem}")
        module.__file__ = path
        sys.modules[module.__name__] = module
        # As when Python runs a script, the file may import its neighbours.
        if (folder := str(Path(path).parent)) not in sys.path:
            sys.path.append(folder)
        exec(compile(source, path, "exec"), vars(module))
        function = getattr(module, name)
    if not callable(function):
        raise TypeError("it is not a function")
    return function
