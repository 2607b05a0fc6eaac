"""The methods that a study compares: Earbit's own, and a researcher's plain functions."""

import inspect
import math
import sys
import traceback
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from earbit.errors import EarbitError, InputError
from earbit.locator import Locator
from earbit.model.fixes import Fix, Result
from earbit.model.layout import Layout
from earbit.model.readings import Floats, Mask
from earbit.scene import Scene

# From a round's bits, and its levels if the motes tell them. A function's region is empty and its
# radius NaN.
Estimator = Callable[[Floats, Floats | None], Result]
_OFFERED = ("scene", "level_db", "offsets_db")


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

        def estimate(bits: Floats, level_db: Floats | None) -> Result:
            if not learning:
                locator.restore(untaught)
            return locator.locate(bits, level_db=level_db)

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

        def estimate(bits: Floats, level_db: Floats | None) -> Result:
            level_db = np.full(len(bits), np.nan) if level_db is None else level_db.copy()
            offered = {"scene": scene, "level_db": level_db, "offsets_db": np.zeros(len(bits))}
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
