"""What it costs to place one bang from its onsets."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

from earbit.locator import Locator
from earbit.model.readings import Floats, Readings, codes_of
from earbit.physics.ground import FOREST, SPEED_OF_SOUND_M_S
from earbit.pipeline import Pipeline
from earbit_protocol.records import SOUND_BANG
from earbit_tools.benchmarks.timing import Row, figure

_SITES = {(3, 3): None, (10, 6): 20, (40, 25): None}  # columns and rows of motes: the aim in ms
_SPACING_M = 220
_OVER_THRESHOLD_DB = 106  # at 1 m: a shot of 150 dB
_CLOCK_SD_S = 0.005
_BANGS = 21
_ROUNDS = 50  # in which a bang crosses the largest site, and is placed


def measure() -> Iterator[Row]:
    for shape, most_ms in _SITES.items():
        rng = np.random.default_rng(shape)
        grid = np.argwhere(np.ones(shape))
        positions = _SPACING_M * (grid + rng.normal(0, 0.1, grid.shape))
        seconds = [_slowest_round_s(positions, rng) for _ in range(_BANGS)]
        work = f"One bang among {len(grid):,} motes, ms"
        yield figure(work, 1e3 * float(np.median(seconds)), most=most_ms)


def _slowest_round_s(positions: Floats, rng: np.random.Generator) -> float:
    """That is the round in which the bang is placed."""
    distances_m = np.hypot(*(positions - rng.uniform(0, positions.max(axis=0))).T)
    level_db = rng.normal(
        _OVER_THRESHOLD_DB - FOREST.sound_loss_db(distances_m), FOREST.sound_path_sd_db
    )
    times_s = rng.normal(2 + rng.random() + distances_m / SPEED_OF_SOUND_M_S, _CLOCK_SD_S)
    pipeline, seconds = Pipeline(Locator(positions)), []
    for number in range(_ROUNDS):
        fired = (times_s // 1 == number) & (level_db >= 0)
        sounds = np.uint8(SOUND_BANG) * fired
        readings = Readings(codes_of(fired * 1.0), level_db, times_s % 1, sounds)
        start = perf_counter()
        pipeline.step(number, readings)
        seconds.append(perf_counter() - start)
    return max(seconds)
