"""How well one sound was placed."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from earbit.locator import Locator
from earbit.model.fixes import Fix
from earbit.model.readings import Floats, Readings
from earbit.pipeline import Pipeline


class Placed(NamedTuple):
    measure: str
    error_m: float = math.inf
    radius_m: float = math.inf
    is_held: bool = False
    is_counted: bool | None = None
    """Whether there was a fix for each shot, and no more."""


def fixes_of(positions: Floats, rounds: Iterable[tuple[int, Readings]], bang: bool) -> list[Fix]:
    """Those of one kind that `earbit locate --track` would give."""
    results = Pipeline(Locator(positions)).run(rounds)
    return [fix for result in results for fix in result.fixes if fix.bang == bang]


def scored(measure: str, fixes: list[Fix], place: Iterable[float], survey_m: float = 0) -> Placed:
    """By the first of the fixes. The true place is known to `survey_m`."""
    if not fixes:
        return Placed(measure)
    error_m, radius_m = math.dist((fixes[0].x, fixes[0].y), tuple(place)), fixes[0].radius_m
    return Placed(measure, error_m, radius_m, error_m <= radius_m + survey_m)
