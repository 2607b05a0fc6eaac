"""Choosing the recorded rounds that a calibration can learn from."""

import numpy as np

from earbit.calibration.fitting import check_size
from earbit.errors import InputError
from earbit.files.decisions import Decisions
from earbit.files.truth import Truth
from earbit.results import Floats


def known_rounds(decisions: Decisions, truth: Truth) -> tuple[Floats, Floats, Floats | None]:
    """The bits, sources and offsets of the rounds for which the truth has exactly one source."""
    _, distinct = np.unique(np.rec.fromarrays([truth.rounds, *truth.xy.T]), return_index=True)
    numbers, first, sources = np.unique(
        truth.rounds[distinct], return_index=True, return_counts=True
    )
    alone = sources == 1
    _, in_truth, recorded = np.intersect1d(numbers[alone], decisions.numbers, return_indices=True)
    if len(recorded) == 0:
        raise InputError("none of its rounds with one source is among the recorded rounds")
    check_size(len(recorded) * decisions.mote_count)
    bits = np.vstack([decisions.bits(index, index + 1) for index in recorded])
    offsets = [decisions.offsets_db(index, index + 1) for index in recorded]
    raised = [one for one in offsets if one is not None]
    return bits, truth.xy[distinct][first][alone][in_truth], np.vstack(raised) if raised else None
