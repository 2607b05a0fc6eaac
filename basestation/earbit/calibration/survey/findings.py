"""What a survey says of each mote, and whether that is enough to move it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from earbit.calibration.survey.adjustment import Adjustment
from earbit.calibration.survey.bangs import RECORD_SD_M
from earbit.calibration.survey.belief import Belief
from earbit.calibration.survey.whereabouts import LEAST_AGREED, SURE, Whereabouts, partner_of
from earbit.model.fixes import RADIUS_SIGMAS
from earbit.model.readings import Floats

Finding = Literal[
    "confirmed", "corrected", "swapped", "misplaced", "unsure", "unheard", "bad clock"
]

_PLACED_M = 15.0  # a mote with a wider radius is known no better than by a GPS in the open
_SLIGHT_M = 2.0  # a clock 5 ms off hides this much: a smaller gain or loss is not worth counting
_RISK = 0.05  # of harm, the most that a move may run


class MoteFinding(NamedTuple):
    finding: Finding
    x: float
    y: float
    """The place proposed, which is the record unless another is very likely better."""
    radius_m: float
    """The mote is within this of that place 95 times in 100."""
    moved_m: float
    heard: int
    """How many spots it heard."""
    agreed: int
    """Of those, how many it heard when the direct sound was due."""
    swapped_with: int | None = None

    @property
    def placed(self) -> bool:
        return self.radius_m <= _PLACED_M


def judge(fit: Adjustment, found: Sequence[Whereabouts], mote: int) -> MoteFinding:
    """The fit knows the errors that motes share, and the search knows the other answers.

    So a radius is the wider of theirs, and a move needs the consent of both.
    """
    whereabouts, partner = found[mote], partner_of(mote, found)
    place = record = whereabouts.record
    fitted = Belief.gaussian(fit.values[fit.motes[mote]], fit.covariances(fit.motes[mote]))
    beliefs = fitted, whereabouts.belief
    heard, agreed = fit.agreement(mote)
    # Echoes may outnumber direct sounds, but it takes a majority to claim a place far away.
    needed = max(heard / 2, LEAST_AGREED) if fit.lost[mote] else heard / 3
    credible = partner is not None or (agreed >= needed and whereabouts.clock_wrong < 1 - SURE)
    if credible:
        place = _safest(record, beliefs, _SLIGHT_M if agreed >= LEAST_AGREED else 0.0)
    least_m = 0.0 if credible else RADIUS_SIGMAS * max(fit.spreads.record_m, RECORD_SD_M)
    radius_m = max(least_m, *(belief.radius_m(place) for belief in beliefs))
    moved_m = float(np.hypot(*(place - record)))
    finding: Finding
    if partner is not None:
        finding = "swapped"
    elif whereabouts.clock_wrong > SURE:
        finding = "bad clock"
    elif credible and whereabouts.misplaced:
        finding = "misplaced"
    elif radius_m > _PLACED_M:
        finding = "unsure" if heard else "unheard"
    else:
        finding = "corrected" if moved_m else "confirmed"
    x, y = place.tolist()
    return MoteFinding(finding, x, y, radius_m, moved_m, heard, agreed, partner)


def _safest(record: Floats, beliefs: Sequence[Belief], harm_m: float) -> Floats:
    """The place of least expected error, among those that are very likely better than the record.

    That may be only part of the way, or only along the direction that the paths measure well.
    """
    surest = np.linalg.eigh(beliefs[0].covariance)[1][:, 0]
    steps = [belief.median() - record for belief in beliefs]
    steps += [surest * (surest @ step) for step in steps]
    places = [record + share * step for step in steps for share in (1, 2 / 3, 1 / 3)]
    safe = [p for p in places if all(b.risk(p, record, harm_m) < _RISK for b in beliefs)]

    def error_m(place: Floats) -> float:
        return float(np.mean([belief.error_m(place) for belief in beliefs]))

    best = min(safe, key=error_m, default=record)
    return best if error_m(best) < error_m(record) - _SLIGHT_M else record
