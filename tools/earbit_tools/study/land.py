"""Reads a boundary and the motes on it into one frame."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.boundary import read_boundary
from earbit.files.hints import NO_HINTS, PositionHints
from earbit.files.positions import read_positions
from earbit.geo import Frame
from earbit.scene import Floats
from earbit_tools.study.ground import Ground


@dataclass(frozen=True, eq=False)
class Land:
    ground: Ground | None = None
    frame: Frame | None = None
    positions: Floats | None = None
    ids: list[str] = field(default_factory=list)


def read_land(
    positions: Path | None, boundary: Path | None, hints: PositionHints = NO_HINTS
) -> Land:
    """Either file may be missing. Without a boundary, the ground is what the motes surround."""
    outline = read_boundary(boundary, hints) if boundary else None
    if not positions:
        return Land(Ground(outline.xy, boundary), outline.frame) if outline else Land()
    motes = read_positions(positions, hints)
    if outline is None:
        return Land(Ground.around(motes.xy, positions), motes.frame, motes.xy, motes.ids)
    corners = outline.xy
    if outline.frame and motes.frame:
        corners = np.column_stack(motes.frame.to_xy(*outline.frame.to_latlon(*corners.T)))
    elif outline.from_degrees or motes.from_degrees:
        raise InputError(
            f"one of {positions} and {boundary} is in degrees and the other in local metres: "
            "give both in degrees, or both in metres"
        )
    ground = Ground(corners, boundary)
    if not ground.contains(motes.xy).any():
        gap = np.hypot(*(ground.nearest(motes.xy) - motes.xy).T).min()
        if gap > np.hypot(*(ground.high - ground.low)):
            raise InputError(f"the motes in {positions} are {gap:,.0f} m or more from {boundary}")
    return Land(ground, motes.frame, motes.xy, motes.ids)
