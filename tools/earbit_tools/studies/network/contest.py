"""One method on one site: it settles, hears shots and saws, and lives until a battery is empty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from earbit.model.readings import Floats
from earbit_tools.studies.network import rules, trials
from earbit_tools.studies.network.flooding import Flooding
from earbit_tools.studies.network.leach import Leach
from earbit_tools.studies.network.sites import Site
from earbit_tools.studies.network.tree import Tree
from earbit_tools.studies.network.world import Network, World
from earbit_tools.studies.summary import Row

METHODS: dict[str, Callable[[World], Network]] = {
    "learnt": Tree,
    "static tree": partial(Tree, rules=rules.static_tree),
    "fewest hops": partial(Tree, rules=rules.fewest_hops),
    "flooding": Flooding,
    "LEACH": Leach,
}
_SETTLING_S = 900
_SOUNDS = 3  # shots, and as many saws
_SEASON_S = 7200


@dataclass(frozen=True)
class Score:
    site: str
    method: str
    seed: int
    delays_s: Floats
    """Of the fired rounds of shots and saws."""
    radio_ma: Floats
    """Of each mote that could have a path, over the season."""
    first_dead_days: float


def compete(site: Site, method: str, seed: int) -> Score:
    world = World(site, METHODS[method], seed)
    trials.idle(world, _SETTLING_S)
    played = [play(world) for _ in range(_SOUNDS) for play in (trials.fire_shot, trials.run_saw)]
    trials.idle(world, trials.HOLD_S // 2)
    before = world.usages()
    days = trials.live_a_season(world, _SEASON_S)
    radio_ma = np.array([world.radio_ma(usage) for usage in trials.spent_since(world, before)])
    return Score(site.name, method, seed, trials.delays_s(world, played), radio_ma, days)


def row_of(scores: Sequence[Score]) -> Row:
    """Delays are of the rounds that arrived."""
    delays_s = np.concatenate([score.delays_s for score in scores])
    arrived_s = delays_s[delays_s <= trials.HOLD_S]
    median_s, late_s = np.quantile(arrived_s, [0.5, 0.95]).round(1).tolist()
    return {
        "site": scores[0].site,
        "method": scores[0].method,
        "runs": len(scores),
        "delivery": round(len(arrived_s) / len(delays_s), 4),
        "delay_s": median_s,
        "delay_95_s": late_s,
        "radio_ma_median": _mean([np.median(score.radio_ma) for score in scores], 3),
        "radio_ma_max": _mean([score.radio_ma.max() for score in scores], 3),
        "first_dead_days": _mean([score.first_dead_days for score in scores], 1),
    }


def _mean(values: Sequence[float], digits: int) -> float:
    return round(float(np.mean(values)), digits)
