"""A piece of land on which motes stand and sources appear."""

import math

import numpy as np
import shapely
from numpy.typing import ArrayLike

from earbit.errors import InputError
from earbit.model.readings import Floats

_LEAST_FILL = 1e-4  # of the bounding box


class Tract:
    """The inside of a polygon, given by its (M, 2) corners in order."""

    def __init__(self, corners: ArrayLike, source: object = "the boundary") -> None:
        self.corners = np.asarray(corners, dtype=float)
        self.low, self.high = self.corners.min(axis=0), self.corners.max(axis=0)
        parts = []
        if len(self.corners) >= 3:
            whole = shapely.make_valid(shapely.Polygon(self.corners))
            parts = sorted(shapely.get_parts(shapely.get_parts(whole)), key=shapely.area)
        self.area = float(parts[-1].area) if parts else 0.0
        if self.area <= _LEAST_FILL * np.prod(self.high - self.low):
            raise InputError(f"{source} encloses no area")
        # A walked boundary crosses itself in small loops; large ones mean corners out of order.
        if sum(part.area for part in parts[:-1]) > 0.05 * self.area:
            raise InputError(f"{source} crosses itself: list the corners in order around the plot")
        self._shape = parts[-1].simplify(1e-4 * math.sqrt(self.area))
        self.middle: Floats = shapely.get_coordinates(self._shape.centroid)[0]

    @classmethod
    def around(cls, positions: Floats, source: object) -> "Tract":
        """The convex hull of motes."""
        hull = shapely.get_coordinates(shapely.MultiPoint(positions).convex_hull)
        return cls(hull, f"the outline of the motes in {source}")

    def contains(self, points: Floats) -> np.ndarray:
        shapely.prepare(self._shape)
        return np.asarray(shapely.intersects_xy(self._shape, points[..., 0], points[..., 1]))

    def nearest(self, points: Floats) -> Floats:
        """Each of (M, 2) points itself if it is on the ground, else the nearest spot that is."""
        points, off = points.copy(), ~self.contains(points)
        if off.any():
            inner = self._shape.buffer(-1e-3 * math.sqrt(self.area))
            lines = shapely.shortest_line(inner, shapely.points(points[off]))
            points[off] = shapely.get_coordinates(lines)[::2]
        return points

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """(count, 2) spots, uniform over the ground."""
        batch = min(math.ceil(2 * count * np.prod(self.high - self.low) / self.area), 1_000_000)
        found = np.empty((0, 2))
        while len(found) < count:
            points = rng.uniform(self.low, self.high, (batch, 2))
            found = np.concatenate([found, points[self.contains(points)]])
        return found[:count]

    def lattice(self, pitch: float) -> Floats:
        """(rows, columns, 2) centres of square cells that cover the bounding box."""
        counts = np.maximum(np.ceil((self.high - self.low) / pitch), 1)
        centre = (self.low + self.high) / 2
        x, y = (
            c + pitch * (np.arange(n) - (n - 1) / 2) for c, n in zip(centre, counts, strict=True)
        )
        return np.stack(np.meshgrid(x, y), axis=-1)

    def cells(self, pitch: float) -> Floats:
        """(M, 2) centres of the lattice's cells that are on the ground."""
        points = self.lattice(pitch).reshape(-1, 2)
        return points[self.contains(points)]

    def grid(self, count: int) -> Floats:
        """`count` motes on the widest square grid that has room for them."""
        pitch = 1.3 * math.sqrt(self.area / count)
        while len(points := self.cells(pitch)) < count:
            pitch *= 0.995
        # A few may be left over. Those nearest the edge cover the least ground.
        inset = shapely.distance(self._shape.boundary, shapely.points(points))
        return points[np.sort(np.argsort(-inset, kind="stable")[:count])]
