"""The disc that holds most fired and fewest quiet motes: a quick guess at a source's reach."""

from typing import NamedTuple

import numpy as np

from earbit.model.layout import Layout
from earbit.model.readings import Floats, Mask

_NEIGHBOURS = 8  # those around a mote in a grid


class Disc(NamedTuple):
    motes: np.ndarray
    """The indices of the known motes inside, from the centre outwards."""
    radius: float
    """Half way from the last of them to the next mote. Always positive."""
    squares: Floats
    """Every mote's squared distance from the centre."""

    def within(self, radii: float) -> Mask:
        return self.squares <= (radii * self.radius) ** 2


class DiscFinder:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._x, self._y = np.ascontiguousarray(layout.centred.T)
        self._neighbours = layout.neighbours(min(_NEIGHBOURS, layout.count // 4 + 1))[0].T.copy()

    def find(self, fired: Mask, known: Mask) -> Disc:
        """Grow a disc around the densest knot of fired motes, then again around those it holds."""
        # A quiet mote counts for less: sources are missed more often than noise fires a mote.
        votes = 2.0 * fired - 0.8 * known
        support = fired + fired[self._neighbours].sum(axis=0)
        support += support[self._neighbours].sum(axis=0)
        seed = (support * fired).argmax()
        members = np.append(self._neighbours[:, seed], seed)
        for _ in range(2):
            members = members[fired[members]]
            x, y = (axis[members].sum() / len(members) for axis in (self._x, self._y))
            squares = (self._x - x) ** 2 + (self._y - y) ** 2
            order = squares.argsort(kind="stable")
            size = int(votes[order].cumsum().argmax()) + 1
            if not fired[order[:size]].any():
                size = int(fired[order].argmax()) + 1
            members = order[:size]
        rim = np.sqrt(squares[order[size - 1 : size + 1]])
        radius = max(rim.sum() / len(rim), self._layout.local_spacing[members[0]] / 2)
        return Disc(members[known[members]], float(radius), squares)
