"""The sites on which the network is tried. Nodes count from 0, gateways first."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components, dijkstra

from earbit.model.readings import Floats
from earbit.physics.ground import FOREST
from earbit_protocol.radios import ESPNOW_RADIO, LORA_RADIO, RadioProfile
from earbit_tools.studies.network.links import Links, modelled_links, traced_links

_JITTER = 0.15  # in spacings: a mote hangs on the nearest good tree
_USABLE = 0.25  # a link counts as a path if it passes half of the frames each way
_SPACING_M = 220  # of the forest's motes


@dataclass(frozen=True)
class Site:
    name: str
    chip: str
    radio: RadioProfile
    gateways: int
    places: Floats
    links: Sequence[Links]
    """If there are several, they take turns."""

    @property
    def motes(self) -> range:
        return range(self.gateways, len(self.places))

    def exchange_chance(self) -> Floats:
        """That a frame and its acknowledgement both arrive, over the whole run."""
        return np.mean([links.chance * links.chance.T for links in self.links], axis=0)

    def least_transmissions(
        self, dead: Collection[int] = (), usable: float = 0.01
    ) -> tuple[Floats, NDArray[np.integer]]:
        """Each node's expected transmissions to a gateway on its best path, and its parent."""
        chance = self.exchange_chance()
        chance[list(dead)] = chance[:, list(dead)] = 0
        costs = np.divide(1, chance, out=np.zeros_like(chance), where=chance >= usable)
        total, parents, _ = dijkstra(
            costs, indices=range(self.gateways), min_only=True, return_predecessors=True
        )
        return total, parents

    def with_a_path(self, dead: Collection[int] = ()) -> list[int]:
        total, _ = self.least_transmissions(dead, _USABLE)
        return [mote for mote in self.motes if math.isfinite(total[mote])]


def forest(seed: int) -> Site:
    """300 ha, with the post in the middle of a long edge."""
    return _plot("forest", "nrf52840", LORA_RADIO, (2000, 1500), 60, [(0.5, 0)], seed)


def large_forest(seed: int) -> Site:
    """1,200 ha, with a post in the middle of each quarter's outer long edge."""
    posts = [(0.25, 0), (0.75, 0), (0.25, 1), (0.75, 1)]
    return _plot("1,200 ha", "nrf52840", LORA_RADIO, (4000, 3000), 250, posts, seed)


def small_plot(seed: int) -> Site:
    """The 10 ha of docs/planning.md, on ESP-NOW."""
    return _plot("10 ha", "esp32c3", ESPNOW_RADIO, (400, 250), 40, [(0.5, 0)], seed)


def traced(path: Path, seed: int) -> Site:
    """The seed chooses the gateway. A trace has no places, so sounds meet a made-up grid."""
    rng = np.random.default_rng(seed)
    bursts = traced_links(path, LORA_RADIO)
    nodes = len(bursts[0].chance)
    side_m = _SPACING_M * math.sqrt(nodes)
    places = _lay_out((side_m, side_m), nodes, rng)
    exchanges = np.mean([one.chance * one.chance.T for one in bursts], axis=0)
    _, groups = connected_components(exchanges >= _USABLE)
    gateway = rng.choice(np.flatnonzero(groups == np.bincount(groups).argmax()))
    order = np.ix_(*[np.roll(np.arange(nodes), -gateway)] * 2)
    links = [Links(one.mean_dbm[order], one.chance[order]) for one in bursts]
    return Site("trace", "nrf52840", LORA_RADIO, 1, places, links)


def _plot(
    name: str,
    chip: str,
    radio: RadioProfile,
    size_m: tuple[float, float],
    motes: int,
    posts: Sequence[tuple[float, float]],
    seed: int,
) -> Site:
    rng = np.random.default_rng(seed)
    places = np.vstack([np.multiply(posts, size_m), _lay_out(size_m, motes, rng)])
    return Site(name, chip, radio, len(posts), places, [modelled_links(places, radio, FOREST, rng)])


def _lay_out(size_m: tuple[float, float], motes: int, rng: np.random.Generator) -> Floats:
    """Even rows, numbered at random so that no schedule can gain from the numbers."""
    spacing_m = math.sqrt(math.prod(size_m) / motes)
    rows = np.array_split(np.arange(motes), round(size_m[1] / spacing_m))
    shares = [
        ((column + 0.5) / len(row), (at + 0.5) / len(rows))
        for at, row in enumerate(rows)
        for column in range(len(row))
    ]
    places = np.multiply(shares, size_m) + rng.normal(0, _JITTER * spacing_m, (motes, 2))
    return rng.permutation(np.clip(places, 0, size_m))
