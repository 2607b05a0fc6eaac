"""Who hears whom, and how well: by the radio model, or by a trace of real links."""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.model.readings import Floats
from earbit.physics.ground import Ground
from earbit.physics.radio import crossing_chance, mean_loss_db
from earbit_protocol.radios import RadioProfile

_BETWEEN_BURSTS_S = 600  # one sender's rows lie seconds apart within a burst, and hours between
_HALF_HEARD_DBM = -86  # where the links of the Grenoble trace deliver half of their frames


@dataclass(frozen=True)
class Links:
    """Arrays are (sender, receiver). A frame arrives with this chance if nothing disturbs it."""

    mean_dbm: Floats
    chance: Floats
    fading_sd_db: float = 0.0
    """If there is fading, it decides which frames arrive, and `chance` is what follows from it."""


def modelled_links(
    places: Floats, radio: RadioProfile, ground: Ground, rng: np.random.Generator
) -> Links:
    metres = np.linalg.norm(places[:, None] - places, axis=2)
    obstacles_db = np.triu(rng.normal(0, ground.radio_link_sd_db, metres.shape), 1)
    loss_db = mean_loss_db(radio, ground, metres) + obstacles_db + obstacles_db.T
    np.fill_diagonal(loss_db, math.inf)
    chance = crossing_chance(radio, ground, loss_db).astype(float)
    return Links(radio.power_dbm - loss_db, chance, ground.radio_fading_sd_db)


def traced_links(path: Path, radio: RadioProfile) -> list[Links]:
    """One for each burst. Levels are shifted so that the trace's receivers match `radio`'s."""
    try:
        with path.open(newline="") as file:
            rows = [_parse(row) for row in csv.DictReader(file)]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: expected time_s, sender, receiver, rssi_dbm and delivery ({error})"
        ) from error
    if not rows:
        raise InputError(f"{path}: there are no links in it")
    nodes = 1 + max(max(row[1:3]) for row in rows)
    bursts: dict[int, Links] = defaultdict(
        lambda: Links(np.full((nodes, nodes), -math.inf), np.zeros((nodes, nodes)))
    )
    latest: dict[int, tuple[float, int]] = {}
    for time_s, sender, receiver, rssi_dbm, delivery in sorted(rows):
        last_s, burst = latest.get(sender, (time_s, 0))
        burst += time_s - last_s > _BETWEEN_BURSTS_S
        latest[sender] = time_s, burst
        bursts[burst].mean_dbm[sender, receiver] = (
            rssi_dbm - _HALF_HEARD_DBM + radio.sensitivity_dbm
        )
        bursts[burst].chance[sender, receiver] = delivery
    return [bursts[burst] for burst in sorted(bursts)]


def _parse(row: dict[str, str]) -> tuple[float, int, int, float, float]:
    sender, receiver, delivery = int(row["sender"]), int(row["receiver"]), float(row["delivery"])
    if min(sender, receiver) < 0 or not 0 <= delivery <= 1:
        raise ValueError("nodes count from 0, and a delivery is from 0 to 1")
    return float(row["time_s"]), sender, receiver, float(row["rssi_dbm"]), delivery
