"""Sums over chosen rows of a table: the inner loop of a round on a small site."""

import numpy as np

from earbit.inference.likelihood.area import Singles
from earbit.model.readings import Mask


class RowSums:
    """Keeps a table as 16-bit integers, which fit the cache and add several times as fast.

    The scale is the finest at which no sum of rounded rows can overflow.
    """

    def __init__(self, table: Singles) -> None:
        largest = float(np.abs(table).sum(axis=0).max())
        self._unit = np.float32(max(largest, 1.0) / (np.iinfo(np.int16).max - len(table)))
        self._table = np.rint(table / self._unit).astype(np.int16)

    def total(self, rows: Mask) -> Singles:
        chosen = self._table.compress(rows, axis=0)
        return np.add.reduce(chosen, axis=0, dtype=np.int16) * self._unit
