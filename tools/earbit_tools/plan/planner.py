"""Searches for layouts. The stand-in proposes, and the real localizer chooses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earbit.errors import InputError
from earbit.model.readings import Floats
from earbit_tools.plan.confusion import Confusion
from earbit_tools.plan.forecast import Forecast, forecast, rms_error_m
from earbit_tools.plan.placement import refine, spread_evenly, walking_order
from earbit_tools.plan.sound import PlannedSound
from earbit_tools.studies.tract import Tract

MIN_MOTES = 3  # the fewest that enclose an area
MAX_MOTES = 1000  # bounds the time that a plan takes
# Beyond this the stand-in's rivals are too far apart to resolve an error, and edges matter little.
_REFINED_UP_TO_MOTES = 200
_RANDOM_LAYOUTS = 20
_CANDIDATE_SPOTS = 500


class Proposal(NamedTuple):
    positions: Floats
    forecast: Forecast
    grid_rms_m: float  # of as many motes on a square grid, for the same sources


@dataclass(frozen=True)
class Planner:
    ground: Tract
    sound: PlannedSound
    seed: int = 0
    runs: int = 1000  # simulated sources behind a forecast; rough figures take fewer
    progress: Callable[[str], None] = lambda message: None

    def propose(self, count: int) -> Proposal:
        """The best of a square grid, an even spread, and that spread refined for this sound."""
        self.progress(f"Placing {count} motes")
        rng = np.random.default_rng(self.seed)
        spread = spread_evenly(self.ground, count, rng)
        if count <= _REFINED_UP_TO_MOTES:
            refined = refine(self.ground, spread, Confusion(self.ground, self.sound, rng))
            spread = min(spread, refined, key=self._rough_rms_m)
        spread, grid = walking_order(spread), walking_order(self.ground.grid(count))
        of_spread, of_grid = self.forecast(spread), self.forecast(grid)
        if of_grid.rms_m[0] < of_spread.rms_m[0]:
            return Proposal(grid, of_grid, of_grid.rms_m[0])
        return Proposal(spread, of_spread, of_grid.rms_m[0])

    def propose_for(self, wanted_m: float) -> Proposal:
        """About the fewest motes whose forecast RMS error is at most `wanted_m`."""
        count = self._count_for(wanted_m)
        while (error_m := (proposal := self.propose(count)).forecast.rms_m[0]) > wanted_m:
            if count == MAX_MOTES:
                raise _out_of_reach(wanted_m, count, error_m)
            count = min(math.ceil(1.05 * count * (error_m / wanted_m) ** 2), MAX_MOTES)
        return proposal

    def forecast(self, positions: Floats) -> Forecast:
        self.progress(f"Simulating {self.runs:,} sources")
        return forecast(self.ground, positions, self.sound, self.seed, self.runs)

    def random_rms_m(self, count: int) -> float:
        """The error of as many motes placed at random."""
        self.progress("Comparing with random placement")
        rng = np.random.default_rng([self.seed, 1])
        runs = math.ceil(self.runs / 2 / _RANDOM_LAYOUTS)
        errors_m = [
            rms_error_m(self.ground, self.ground.sample(rng, count), self.sound, seed, runs)
            for seed in range(self.seed, self.seed + _RANDOM_LAYOUTS)
        ]
        return math.sqrt(np.mean(np.square(errors_m)))

    def rms_m(self, positions: Floats) -> float:
        """The error on the very sources of `forecast`, so that the two can be compared."""
        return rms_error_m(self.ground, positions, self.sound, self.seed, self.runs)

    def additions(self, positions: Floats, count: int) -> Floats:
        """(count, 2): where the next mote helps most, and then the next."""
        self.progress("Looking for the best place for another mote")
        confusion = Confusion(self.ground, self.sound, np.random.default_rng(self.seed))
        lattice = self.ground.lattice(
            math.sqrt(np.prod(self.ground.high - self.ground.low) / _CANDIDATE_SPOTS)
        )
        spots = self.ground.nearest(lattice.reshape(-1, 2))
        for _ in range(count):
            positions = np.vstack([positions, confusion.best_addition(positions, spots)])
        return positions[len(positions) - count :]

    def _rough_rms_m(self, positions: Floats) -> float:
        return rms_error_m(self.ground, positions, self.sound, self.seed, self.runs // 3)

    def _count_for(self, wanted_m: float) -> int:
        """Narrow a bracket to a tenth, guessing that the error falls as the root of the count."""
        too_few, enough, count = MIN_MOTES - 1, MAX_MOTES + 1, 40
        while enough > max(too_few + 1, 1.1 * too_few):
            self.progress(f"Trying {count} motes")
            rng = np.random.default_rng(self.seed)
            error_m = self._rough_rms_m(spread_evenly(self.ground, count, rng))
            if error_m <= wanted_m:
                enough = count
            elif count == MAX_MOTES:
                raise _out_of_reach(wanted_m, count, error_m)
            else:
                too_few = count
            guess = count * min(error_m / wanted_m, 2) ** 2
            margin = min(max(1, too_few // 12), (enough - too_few) // 2)
            count = int(np.clip(round(guess), too_few + margin, enough - margin))
        return min(enough, MAX_MOTES)


def _out_of_reach(wanted_m: float, count: int, error_m: float) -> InputError:
    return InputError(
        f"an RMS error of {wanted_m:g} m is out of reach: {count:,} motes give {error_m:.3g} m. "
        "Accept a larger error, or plan a smaller plot"
    )
