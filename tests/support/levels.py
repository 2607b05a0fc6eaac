"""Small layouts, and the levels that their motes would report."""

import numpy as np

from earbit.physics.ground import OPEN
from earbit.scene import distances

THRESHOLD_DB = 43
GRID = np.array([(x, y) for x in range(0, 280, 70) for y in range(0, 280, 70)], float)
RING = 130 * np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(12) * np.pi / 6])
ROAD = np.array([(x, 0) for x in range(0, 560, 70)], float)


def levels_at(positions, source, source_db=110, ground=OPEN):
    """Over the threshold, and so below 0 at a mote that would not fire."""
    return source_db - THRESHOLD_DB - ground.sound_loss_db(distances(positions, source)[:, 0])
