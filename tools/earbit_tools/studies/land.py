"""Reads a boundary and the motes on it into one frame."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.files.boundary import read_boundary
from earbit.files.hints import NO_HINTS, PositionHints
from earbit.files.maps.points import Points
from earbit.files.positions import read_positions
from earbit.model.frame import Frame
from earbit.model.readings import Floats
from earbit_tools.studies.tract import Tract


@dataclass(frozen=True, eq=False)
class Land:
    ground: Tract | None = None
    frame: Frame | None = None
    positions: Floats | None = None
    ids: list[str] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    """What the files' readers say of how they read them."""


def read_land(
    positions: Path | None, boundary: Path | None, hints: PositionHints = NO_HINTS
) -> Land:
    """Either file may be missing. Without a boundary, the ground is what the motes surround."""
    return settle(read_boundary(boundary, hints) if boundary else None, boundary, positions, hints)


def settle(
    outline: Points | None, source: object, positions: Path | None, hints: PositionHints
) -> Land:
    """The motes in `positions` on an outline, which messages call `source`."""
    notes = outline.notes if outline else ()
    if not positions:
        return Land(Tract(outline.xy, source), outline.frame, notes=notes) if outline else Land()
    motes = read_positions(positions, hints)
    if outline is None:
        return Land(
            Tract.around(motes.xy, positions), motes.frame, motes.xy, motes.ids, motes.notes
        )
    if motes.from_degrees and outline.frame is None:
        raise InputError(f"{positions} has degrees, but {source} has only local metres")
    ground = Tract(outline.in_frame(motes.frame, source), source)
    gap = np.hypot(*(ground.nearest(motes.xy) - motes.xy).T).min()
    if gap > np.hypot(*(ground.high - ground.low)):
        raise InputError(f"the motes in {positions} are {gap:,.0f} m or more from {source}")
    return Land(ground, motes.frame, motes.xy, motes.ids, notes + motes.notes)
