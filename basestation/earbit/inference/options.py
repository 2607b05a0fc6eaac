"""The choices that a `Locator` hands to its localizer and its fusion rule."""

import math
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from earbit.errors import InputError

if TYPE_CHECKING:
    from earbit.inference.likelihood.calibration import Calibration

SECONDS_PER_WEEK = 7 * 24 * 3600
MAX_SOURCES = 3  # in one round; each costs another fit
SOLVERS = ("core", "cvxopt")
EDGE_CORRECTIONS = ("deterministic", "paper", "none")


@dataclass(frozen=True)
class Options:
    """See `Locator` for the meaning of each. A method ignores those that are not its own."""

    site_false_alarm_rate: float = 1 / SECONDS_PER_WEEK
    false_alarm_rate: float = 0.01
    """Of a typical mote."""
    sigma: float | None = None
    c: float | None = None
    solver: str = "core"
    edge: str | None = None
    seed: int = 0
    max_sources: int = MAX_SOURCES
    calibration: "Calibration | None" = None
    round_s: float = 1.0

    def __post_init__(self) -> None:
        for name, value in (("sigma", self.sigma), ("c", self.c), ("round_s", self.round_s)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a number above 0, not {value}")
        if not 0 < self.site_false_alarm_rate < 1:
            raise InputError(
                f"site_false_alarm_rate must lie between 0 and 1, not {self.site_false_alarm_rate}"
            )
        if isinstance(self.calibration, str | PathLike):
            raise InputError("calibration must not be a path: use read_calibration(path, ids)")
        _choose("solver", self.solver, SOLVERS)
        _choose("max_sources", self.max_sources, tuple(range(1, MAX_SOURCES + 1)))
        if self.edge is not None:
            _choose("edge", self.edge, EDGE_CORRECTIONS)


def _choose(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
