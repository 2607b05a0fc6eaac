"""Several sources from levels: each is a peak of loudness that the others do not explain."""

from collections.abc import Callable

import numpy as np

from earbit.inference.likelihood.area import Area
from earbit.inference.likelihood.levels import NEAR_MOTES, Levels
from earbit.inference.observation import Observation

# A second peak is tried if it and its neighbours stand this far over what one source gives them.
_WORTH_TRYING_DB = 4
_LEAST_GAP = 2.2  # in spacings
_LEAST_MOTES = 3  # fewer have no shape
# The ln likelihood ratio for two over one. It must be more than two swapped boards would give.
_WORTH_REPORTING = 4.0


def heard_sources(
    area: Area, observation: Observation, fit: Callable[[Observation], Levels], most: int
) -> list[Levels]:
    """Up to `most`, strongest first. Each is fitted to the motes that are nearer to it."""
    parts = [observation]
    for part in parts:
        while len(parts) < most and (halves := _split(area, part, fit)):
            parts[parts.index(part)] = part = halves[0]
            parts.append(halves[1])
    return sorted(map(fit, parts), key=lambda source: -source.cells.log_evidence)


def _split(
    area: Area, observation: Observation, fit: Callable[[Observation], Levels]
) -> tuple[Observation, Observation] | None:
    one = fit(observation)
    to_first = area.distances(*one.centre[:, 0])
    heights_db = observation.heights_db
    surplus_db = one.surplus_db(observation) * (to_first >= _LEAST_GAP)
    if surplus_db.max() < _WORTH_TRYING_DB:
        return None
    to_second = area.distances(
        *area.motes[:, area.loudest(heights_db * (surplus_db >= _WORTH_TRYING_DB))]
    )
    sides = to_first <= to_second, to_first > to_second
    halves = observation.only(sides[0]), observation.only(sides[1])
    if any(half.level_db is None or np.count_nonzero(half.fired) < _LEAST_MOTES for half in halves):
        return None
    # Both explanations must be weighed on the same motes.
    nearness = np.where(observation.known, np.minimum(to_first, to_second), np.inf)
    near = nearness <= np.sort(nearness)[:NEAR_MOTES][-1]
    trials = [observation.only(near & side) for side in (*sides, True)]
    if any(trial.level_db is None for trial in trials):
        return None
    first, second, both = (fit(trial).cells.log_evidence for trial in trials)
    return halves if first + second - both >= _WORTH_REPORTING else None
