"""Sources that every mote hears, from the emulated microphones to the fix."""

import math
import random
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from earbit.model.records import Round
from earbit_hil import sounds
from earbit_hil.deployment import Deployment, grid_site
from earbit_hil.field import Source
from earbit_hil.radio.air import Position
from earbit_hil.station import VirtualStation
from earbit_hil.world import World

SPACING_M = 60  # close enough for every mote to hear these sources
_MOTES = 36  # on 300 m by 300 m
_BACKGROUND_DB, _CHAINSAW_DB, _SHOT_DB = 45, 112, 130  # dB SPL; the sources' at 1 m


class LoudTrial(NamedTuple):
    fired: list[int]  # motes in each round, from the one in which the sound began
    places: list[Position]  # what was reported
    truth: Position

    @property
    def error_m(self) -> float:
        """Infinite unless exactly one place was reported."""
        return math.dist(self.places[0], self.truth) if len(self.places) == 1 else math.inf


def measure(trials: int = 10) -> Iterator[dict[str, Any]]:
    for name, trial in ("lasting, in its 10th round", lasting_source), ("shot", shot):
        errors_m = [trial(seed).error_m for seed in range(trials)]
        yield {
            "source": name,
            "trials": trials,
            "within_a_spacing": sum(error_m < SPACING_M for error_m in errors_m),
            "median_error_m": statistics.median(errors_m),
            "worst_error_m": max(errors_m),
        }


def lasting_source(seed: int) -> LoudTrial:
    with _site(seed) as (world, station, truth):
        world.sound.add(Source(sounds.engine(seed), truth, _CHAINSAW_DB, start_s=world.now_s))
        rounds = _rounds_from(world, station, world.now_s, 10)
    return LoudTrial(_fired(rounds), [(fix.x, fix.y) for fix in rounds[-1].fixes], truth)


def shot(seed: int) -> LoudTrial:
    """It is fired so late in a round that the far motes hear it in the next."""
    with _site(seed) as (world, station, truth):
        start_s = station.round_start_s(station.updates[-1].round.number + 4)
        start_s += random.Random(seed).uniform(0.55, 0.8)
        world.sound.add(Source(sounds.shot(seed), truth, _SHOT_DB, start_s=start_s, loop=False))
        rounds = _rounds_from(world, station, start_s, 10)
        incidents = station.updates[-1].incidents
    places = [(one.x, one.y) for one in incidents if one.x is not None and one.y is not None]
    return LoudTrial(_fired(rounds), places, truth)


@contextmanager
def _site(seed: int) -> Iterator[tuple[World, VirtualStation, Position]]:
    rng = random.Random(f"place {seed}")
    with tempfile.TemporaryDirectory() as scratch, World(seed, step_s=1) as world:
        world.sound.set_background(sounds.breeze(seed), _BACKGROUND_DB)
        deployment = Deployment(world, grid_site(Path(scratch), _MOTES, SPACING_M))
        with VirtualStation(deployment) as station:
            station.run_until_all_decide()
            yield world, station, (rng.uniform(0, 300), rng.uniform(0, 300))


def _rounds_from(world: World, station: VirtualStation, time_s: float, count: int) -> list[Round]:
    def closed() -> list[Round]:
        rounds = (update.round for update in station.updates)
        return [one for one in rounds if station.round_start_s(one.number + 1) > time_s]

    world.run_until(lambda: len(closed()) >= count)
    return closed()[:count]


def _fired(rounds: list[Round]) -> list[int]:
    return [int(one.bits.fired.sum()) for one in rounds]
