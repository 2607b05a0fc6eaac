"""Shots and saws, reduced to the rounds in which each mote fires. A round lasts a second."""

from dataclasses import dataclass

import numpy as np

from earbit.physics.ground import FOREST, SPEED_OF_SOUND_M_S
from earbit_protocol.records import SOUND_BANG, SOUND_OTHER, SOUND_WANTED
from earbit_tools.studies.network.sites import Site

ROUND_MS = 1000
# At 1 m. A shot in the forest reaches every mote; an echo then fires the next round too.
_SAW_DB, _SHOT_DB = 110, 150
_THRESHOLD_DB = 40 + 3  # the background, and about what a threshold lies over it
_ECHO_DB = 30  # the reverberation's fall in the half second that is left of a round, on average


@dataclass(frozen=True)
class Sound:
    kind: int  # a SOUND_ of `records`
    first_round: int
    fired: list[tuple[int, int]]  # (mote, round)


def saw(site: Site, first_round: int, rounds: int, rng: np.random.Generator) -> Sound:
    """It runs without a pause, which is the most that a saw asks of a network."""
    _, over_db = _spread(site, _SAW_DB, rng)
    fading_db = rng.normal(0, FOREST.sound_fading_sd_db, (len(over_db), rounds))
    return _sound(site, SOUND_WANTED, first_round, *np.nonzero(over_db[:, None] + fading_db > 0))


def shot(site: Site, first_round: int, rng: np.random.Generator) -> Sound:
    metres, over_db = _spread(site, _SHOT_DB, rng)
    later = (rng.random() + metres / SPEED_OF_SOUND_M_S).astype(int)
    echoed = np.flatnonzero(over_db > _ECHO_DB)
    motes = np.concatenate([np.arange(len(later)), echoed])
    return _sound(site, SOUND_BANG, first_round, motes, np.concatenate([later, later[echoed] + 1]))


def chatter(
    site: Site, first_round: int, rounds: int, rate: float, rng: np.random.Generator
) -> Sound:
    """The motes' false alarms."""
    fires = rng.random((len(site.motes), rounds)) < rate
    return _sound(site, SOUND_OTHER, first_round, *np.nonzero(fires))


def _spread(site: Site, level_db: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """From a random place: each mote's distance, and the level there over its threshold."""
    places = site.places[site.motes]
    metres = np.linalg.norm(places - rng.uniform(places.min(0), places.max(0)), axis=1)
    paths_db = rng.normal(0, FOREST.sound_path_sd_db, len(places))
    return metres, level_db - FOREST.sound_loss_db(metres) + paths_db - _THRESHOLD_DB


def _sound(site: Site, kind: int, first_round: int, motes: np.ndarray, later: np.ndarray) -> Sound:
    pairs = zip((site.gateways + motes).tolist(), (first_round + later).tolist(), strict=True)
    return Sound(kind, first_round, list(pairs))
