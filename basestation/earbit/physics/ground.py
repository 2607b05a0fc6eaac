"""What the ground between two points does to sound and to radio."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

SPEED_OF_SOUND_M_S = 343.0  # in dry air at 20 °C
ABSORPTION_DB_PER_M = 0.005  # ISO 9613-1 at 1 kHz, 20 °C and 70% humidity
_SPEED_OF_LIGHT_M_S = 299_792_458


@dataclass(frozen=True)
class Ground:
    """Power falls as distance to an exponent. Spreads are standard deviations."""

    sound_exponent: float
    sound_path_sd_db: float
    """Fixed for each path from a place to a microphone."""
    sound_fading_sd_db: float
    reverberation_s: float
    """The time in which echoes die away by 60 dB, or 0 for none."""
    radio_exponent: float
    radio_link_sd_db: float
    """Fixed for each pair of radios."""
    radio_fading_sd_db: float
    """Drawn anew for each frame."""

    def sound_loss_db(self, distance_m: ArrayLike) -> NDArray[np.floating]:
        """How much quieter a source is at this distance than at 1 m, on average."""
        spreading_db = 10 * self.sound_exponent * np.log10(np.maximum(distance_m, 1))
        return spreading_db + np.multiply(ABSORPTION_DB_PER_M, distance_m)


def radio_loss_db(distance_m: float, exponent: float, frequency_hz: float = 2.4e9) -> float:
    """The first metre is free space, in whole decibels: 40 at 2.4 GHz, and 31 at 868 MHz."""
    first_db = round(20 * math.log10(4 * math.pi * frequency_hz / _SPEED_OF_LIGHT_M_S))
    return first_db + 10 * exponent * math.log10(max(distance_m, 1))


def radio_reach_m(budget_db: float, exponent: float, frequency_hz: float = 2.4e9) -> float:
    """The distance at which `radio_loss_db` uses up this budget."""
    return float(10 ** ((budget_db - radio_loss_db(1, exponent, frequency_hz)) / (10 * exponent)))


# Spherical spreading, with antennas a metre or two up.
OPEN = Ground(2.0, 0, 0, 0, 2.8, 0, 2)
# The sound's exponent fits playbacks in the Maliau rainforest (github.com/DenaJGibbon/
# Propagation-Loss-2020-2021), and the radio's those of github.com/DRAMCO/LoRaCoverageMeasurements.
# How the sound's spread divides, and the reverberation, are assumptions.
FOREST = Ground(2.5, 4, 2, 1.0, 4.1, 6, 3)
GROUNDS = {"open": OPEN, "forest": FOREST}
