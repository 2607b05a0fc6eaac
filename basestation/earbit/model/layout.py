"""Where the motes stand, and the geometry that follows from it.

Everything derived is computed on first use and kept. Lengths are in the unit of the positions.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbit.errors import InputError
from earbit.model.readings import Floats

if TYPE_CHECKING:
    import shapely

MAX_MOTES = 50_000  # within the 65,535 numbers that a record can carry
MAX_COORDINATE = 1e12  # a float64 still resolves a thousandth of a unit there
_SPACING_NEIGHBOURS = 6  # as many as a mote has, on average, in a triangulation of the plane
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
    def hull(self) -> "shapely.Geometry":
        """The convex hull: a polygon, or a line or a point if the motes enclose no area."""
        import shapely

        return shapely.multipoints(self.positions).convex_hull

    @property
    def area(self) -> float:
        """The area of the hull."""
        return float(self.hull.area)

    def outside_by(self, points: ArrayLike) -> Floats:
        """How far each of (..., 2) points lies outside the hull; negative inside it."""
        import shapely

        places = shapely.points(np.asarray(points, dtype=float))
        distance = shapely.distance(self.hull.exterior if self.area else self.hull, places)
        return np.where(self.hull.contains(places), -distance, distance)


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
