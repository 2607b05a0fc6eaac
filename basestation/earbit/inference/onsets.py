"""The times at which sounds reached motes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.model.readings import Floats, Mask

LEAST_MOTES = 3  # whose onsets can give a place


class Onsets(NamedTuple):
    """One entry for each, so a mote may come several times. Any moment may serve as time 0."""

    motes: NDArray[np.intp]
    times_s: Floats
    widths_s: Floats
    """0 if the mote told the time. Otherwise it told only the round, whose middle the time is."""
    clock_sds_s: Floats
    """How unsure of its clock the mote said it was, or 0."""
    heights_db: Floats
    """Over the mote's floor."""

    @property
    def told(self) -> Mask:
        return self.widths_s == 0

    def count_motes(self) -> int:
        return int(np.count_nonzero(np.bincount(self.motes)))

    def take(self, some: Mask | NDArray[np.intp]) -> "Onsets":
        return Onsets._make(column[some] for column in self)
