"""What lies between a source and one microphone, besides distance: obstacles, air and echoes."""

import math
from functools import cache

import numpy as np

from earbit.physics.ground import Ground
from earbit_hil.chip.wire import SAMPLE_RATE
from earbit_hil.radio.air import Position
from earbit_hil.sounds import Wave

# Assumptions: a source that moves this far meets other trees, and the air changes in this time.
_PATH_SCALE_M = 30
_FADING_SCALE_S = 10
_WAVES = 16  # enough for their sum to be nearly normal
_ECHOES_OVER_DIRECT = 2  # in power
# Convolving for every microphone would cost too much, so they share this many patterns of echoes.
# Two that share one time a saw's edges alike, as no real pair would, so there must be many.
_ECHO_PATTERNS = 32


class Paths:
    """The paths to one microphone. Gains vary smoothly, as sums of random waves."""

    def __init__(self, ground: Ground, rng: np.random.Generator) -> None:
        self.ground = ground
        self.echoes = None
        """The arguments of its `impulse_response`, if the ground has echoes."""
        self._waves = None
        if ground.reverberation_s:
            self.echoes = ground.reverberation_s, int(rng.integers(_ECHO_PATTERNS))
        if ground.sound_path_sd_db or ground.sound_fading_sd_db:
            # Columns multiply x, y, time and 1. The first half of the waves do not change in time.
            scales = np.repeat([[1, 1, 0], [1, 1, 1]], _WAVES, axis=0)
            scales = scales / [_PATH_SCALE_M, _PATH_SCALE_M, _FADING_SCALE_S]
            phases = rng.uniform(0, 2 * math.pi, 2 * _WAVES)
            self._waves = np.column_stack([rng.normal(0, scales), phases])
            spreads_db = ground.sound_path_sd_db, ground.sound_fading_sd_db
            self._heights_db = np.repeat(spreads_db, _WAVES) * math.sqrt(2 / _WAVES)

    def loss_db(self, source: Position, distance_m: float, time_s: float) -> float:
        loss_db = self.ground.sound_loss_db(distance_m)
        if self._waves is not None:
            loss_db += self._heights_db @ np.cos(self._waves @ (*source, time_s, 1))
        return float(loss_db)


@cache
def impulse_response(reverberation_s: float, pattern: int) -> Wave:
    """The direct sound, then noise that dies away by 60 dB. Its energy is 1."""
    count = round(reverberation_s * SAMPLE_RATE)
    response = np.random.default_rng(pattern).standard_normal(count) * np.logspace(0, -3, count)
    response[0] = math.sqrt(response[1:] @ response[1:] / _ECHOES_OVER_DIRECT)
    return (response / np.linalg.norm(response)).astype(np.float32)
