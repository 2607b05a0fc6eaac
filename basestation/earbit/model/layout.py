"""Where the motes stand, and the geometry that follows from it.

Everything derived is computed on first use and kept. Lengths are in the unit of the positions.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbit.errors import InputError

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_MOTES = 50_000
MAX_COORDINATE = 1e12
_SPACING_NEIGHBOURS = 6
# Below this many places, comparing all pairs is quicker than importing SciPy's k-d tree.
_ALL_PAIRS_LIMIT = 400


class Layout:
    """Validated, read-only mote positions, shape (N, 2)."""

    def __init__(self, positions: ArrayLike) -> None:
        self.positions = _validated(positions)
        self.count = len(self.positions)
        columns = np.ascontiguousarray(self.positions.T)
        self.low: Floats = columns.min(axis=1)
        self.high: Floats = columns.max(axis=1)
        self.centre: Floats = (self.low + self.high) / 2
        # Sums of squares are taken from here, so that UTM-sized coordinates lose no precision.
        self.centred: Floats = self.positions - self.centre
        self.centred.flags.writeable = False
        self._neighbours: dict[int, tuple[NDArray[np.intp], Floats]] = {}

    def __len__(self) -> int:
        return self.count

    @cached_property
    def extent(self) -> float:
        """The diagonal of the bounding box: 0 if all motes stand in one place."""
        return float(np.hypot(*(self.high - self.low)))

    @cached_property
    def local_spacing(self) -> Floats:
        """Per mote, the side of the square that one mote has to itself there. Always positive.

        A disc reaching the k-th nearest place holds k places, which gives r sqrt(pi / k): the
        pitch on a grid, and sqrt(area / N) on a random field. Motes in one place count once.
        """
        places, place_of = np.unique(self.centred @ np.array([1, 1j]), return_inverse=True)
        k = min(_SPACING_NEIGHBOURS, len(places) - 1)
        if k == 0:
            return np.ones(self.count)
        _, distances = _nearest(np.column_stack([places.real, places.imag]), k)
        return distances[place_of, -1] * min(1.0, np.sqrt(np.pi / k))

    @cached_property
    def spacing(self) -> float:
        """The typical distance between motes: the median of `local_spacing`."""
        return float(np.sort(self.local_spacing)[self.count // 2])

    def neighbours(self, k: int) -> tuple[NDArray[np.intp], Floats]:
        """Indices of, and distances to, each mote's nearest others: both (N, min(k, N - 1))."""
        if k not in self._neighbours:
            self._neighbours[k] = _nearest(self.centred, min(k, self.count - 1))
        return self._neighbours[k]

    @cached_property
    def hull(self) -> Floats:
        """The convex hull's corners, anticlockwise. A line has two and a point has one."""
        points = sorted(set(map(tuple, self.positions.tolist())))
        corners = _half_hull(points)[:-1] + _half_hull(points[::-1])[:-1]
        return np.array(corners or points)

    @cached_property
    def area(self) -> float:
        """The area of the hull."""
        x, y = (self.hull - self.centre).T
        return float(abs(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2)

    def outside_by(self, points: ArrayLike) -> Floats:
        """How far each of (..., 2) points lies outside the hull; negative inside it."""
        corners = self.hull
        edges = np.roll(corners, -1, axis=0) - corners
        offsets = np.asarray(points, dtype=float)[..., None, :] - corners
        along = (offsets * edges).sum(axis=-1) / np.maximum((edges**2).sum(axis=-1), 1e-300)
        gaps = offsets - np.clip(along, 0, 1)[..., None] * edges
        distance = np.sqrt((gaps**2).sum(axis=-1).min(axis=-1))
        inside = (edges[:, 0] * offsets[..., 1] > edges[:, 1] * offsets[..., 0]).all(axis=-1)
        return np.where(inside, -distance, distance)


def _validated(positions: ArrayLike) -> Floats:
    try:
        array = np.asarray(positions)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        array = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"positions must be an (N, 2) array of numbers: {error}") from error
    if array.ndim != 2 or array.shape[1] != 2 or len(array) == 0:
        raise InputError(f"positions must have shape (N, 2) with N >= 1, not {array.shape}")
    if len(array) > MAX_MOTES:
        raise InputError(f"{len(array):,} motes are more than the limit of {MAX_MOTES:,}")
    if not np.abs(array).max() <= MAX_COORDINATE:
        row = int(np.argmin((np.abs(array) <= MAX_COORDINATE).all(axis=1)))
        raise InputError(
            f"positions[{row}] is {array[row].tolist()}: coordinates must be finite "
            f"and within ±{MAX_COORDINATE:g}"
        )
    array.flags.writeable = False
    return array


def _nearest(points: Floats, k: int) -> tuple[NDArray[np.intp], Floats]:
    """The k nearest other points of each point, nearest first."""
    count = len(points)
    if count <= _ALL_PAIRS_LIMIT:
        x, y = points.T
        distances = np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)
        indices = np.argsort(distances, axis=1, kind="stable")[:, : k + 1]
        distances = np.take_along_axis(distances, indices, axis=1)
    else:
        from scipy.spatial import KDTree

        distances, indices = KDTree(points).query(points, k=list(range(1, k + 2)))
    # Among motes in one place, a mote need not come first in its own list, or be in it at all.
    others = indices != np.arange(count)[:, None]
    others[others.all(axis=1), -1] = False
    return indices[others].reshape(count, k), distances[others].reshape(count, k)


def _half_hull(points: list[tuple[float, ...]]) -> list[tuple[float, ...]]:
    """One side of Andrew's monotone chain, over sorted points."""
    chain: list[tuple[float, ...]] = []
    for x, y in points:
        while len(chain) >= 2:
            (ax, ay), (bx, by) = chain[-2:]
            if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                break
            chain.pop()
        chain.append((x, y))
    return chain
