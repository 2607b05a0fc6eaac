"""A calibration, and how it becomes the likelihood's `Hearing`."""

import math
from dataclasses import dataclass, replace

import numpy as np

from earbit.errors import InputError
from earbit.inference.likelihood.hearing import Hearing
from earbit.inference.likelihood.shading import Shading
from earbit.model.layout import Layout
from earbit.model.readings import Floats, Mask

MISS = 0.02  # assumed share of rounds in which a mote misses a source beside it
# A mote that has moved further than this, in spacings, no longer hears as it did.
_MOVED = 0.25
_LOG_RANGE_SD = 0.25


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each mote's curve of firing against distance. Lengths are in metres."""

    range_m: float
    slope: float
    """With `range_m`, the curve of a typical mote, which stands in for one never calibrated."""
    positions: Floats
    """(N, 2) where the motes stood. NaN for a mote that was not calibrated."""
    ranges_m: Floats
    """(N,) the distance at which each mote heard the source half of the time."""
    slopes: Floats
    shade_centres: Floats
    """(B, 2). B is 0 if a map of shading did not help."""
    shade_width_m: float
    shade_heights: Floats
    """(N, B)."""

    def apply(self, untaught: Hearing, layout: Layout) -> Hearing:
        """The hearing of a layout whose motes are in the same order as these."""
        valid, frame_shift = self._unmoved(layout)
        area = untaught.area
        shading = None
        if len(self.shade_centres):
            shading = Shading(
                area.from_metres(self.shade_centres + frame_shift),
                self.shade_width_m / area.unit_m,
                (self.shade_heights * valid[:, None]).astype(np.float32),
            )
        return replace(
            untaught,
            log_range=math.log(self.range_m / area.unit_m),
            log_range_sd=_LOG_RANGE_SD,
            slope=max(round(self.slope), 1),
            miss=np.full(layout.count, MISS),
            gain=np.where(valid, np.log(self.ranges_m / self.range_m), 0),
            slopes=np.where(valid, self.slopes, self.slope).astype(np.float32),
            shading=shading,
        )

    def _unmoved(self, layout: Layout) -> tuple[Mask, Floats]:
        """The motes that stand where they did, and how far the frame's origin has shifted."""
        if len(self.positions) != layout.count:
            raise InputError(
                f"the calibration is of {len(self.positions)} motes, but there are {layout.count}"
            )
        moves = layout.positions - self.positions
        shift = np.nanmedian(moves, axis=0)
        valid = np.hypot(*(moves - shift).T) <= _MOVED * layout.spacing
        if 2 * valid.sum() < np.isfinite(moves[:, 0]).sum():
            raise InputError(
                "most motes do not stand where they did when the calibration was made: "
                "is it from another site? If they have moved, calibrate again"
            )
        return valid, shift
