"""What is not known of the air, and what that does to the time that sound takes.

Sound takes  d / c * (1 + slowing) - wind . (mote - source) / c**2  to go a distance d, to first
order. Both unknowns are linear, so a fit can take them in and integrate them out.
"""

import numpy as np

from earbit.model.readings import Floats
from earbit.physics.ground import SPEED_OF_SOUND_M_S

SLOWING_SD = 0.025  # sound goes at 331 m/s at 0 °C, and at 352 m/s at 35 °C
WIND_SD_M_S = 2.0  # along each axis: a light breeze, on the Beaufort scale


def air_columns(away_m: Floats) -> Floats:
    """(N, 3): the seconds that one standard deviation of each unknown adds on each path.

    `away_m` is (N, 2), from the source to each mote. The unknowns are the slowing, and the wind
    along x and along y.
    """
    slowing = SLOWING_SD * np.hypot(*away_m.T)
    wind = -WIND_SD_M_S / SPEED_OF_SOUND_M_S * away_m
    return np.column_stack([slowing, wind]) / SPEED_OF_SOUND_M_S


def delays_s(away_m: Floats, air: Floats) -> Floats:
    """(N,) on these paths, with the three unknowns at so many standard deviations."""
    return np.hypot(*away_m.T) / SPEED_OF_SOUND_M_S + air_columns(away_m) @ air
