"""Further sources: each must explain bits that those already found do not."""

import math

import numpy as np

from earbit.inference.likelihood.background import background, far_from
from earbit.inference.likelihood.hearing import WRONG_BITS, Hearing
from earbit.inference.likelihood.posterior import Posterior
from earbit.inference.likelihood.sampler import guess, guess_from, refine
from earbit.inference.likelihood.windows import Windows
from earbit.inference.observation import Observation
from earbit.model.readings import Floats

# ln likelihood ratios that a further source must reach: to be tried, and to be reported.
_WORTH_TRYING = 3.0
_WORTH_REPORTING = 5.0
# A mote that was this likely to fire anyway gives no hint of another source.
_EXPLAINED = 0.6


def one_more(
    windows: Windows, hearing: Hearing, observation: Observation, found: list[Posterior]
) -> list[Posterior] | None:
    """The sources refitted along with a new one, if the bits call for it."""
    scores = windows.scores_of(observation)
    for source in found:
        scores = scores * windows.apart_from(source.x, source.y, source.log_range)
    if scores[scores.argmax()] < _WORTH_TRYING:
        return None
    floor = _background(hearing, observation, found)
    rates = _rates_with(hearing, floor, found)
    unexplained = observation.fired & (rates < _EXPLAINED)
    scores = windows.scores(unexplained, observation.known, rates + WRONG_BITS)
    best = int(scores.argmax())
    # The new source itself may be what raised the background, and is then underrated.
    enough = _WORTH_TRYING if floor is observation.firing_rate else 0
    if scores[best] < enough:
        return None
    new = refine(hearing, hearing.evidence(observation, rates), *guess(*windows.hypothesis(best)))
    return _refitted(hearing, observation, [*found, new]) if new.log_evidence >= enough else None


def _refitted(
    hearing: Hearing, observation: Observation, sources: list[Posterior]
) -> list[Posterior] | None:
    """Fit each source in turn given the others, twice. None if one is then not needed."""
    floor = _background(hearing, observation, sources)
    for turn in 2 * list(range(len(sources))):
        rates = _rates_with(hearing, floor, sources[:turn] + sources[turn + 1 :])
        evidence = hearing.evidence(observation, rates)
        sources[turn] = refine(hearing, evidence, *guess_from(sources[turn]))
    if min(source.log_evidence for source in sources) < _WORTH_REPORTING:
        return None
    # The fringe of a source outside would explain any scattered firing.
    if sources[-1].outside > 0.5 or not _distinct(sources):
        return None
    return sorted(sources, key=lambda source: -source.log_evidence)


def _background(hearing: Hearing, observation: Observation, sources: list[Posterior]) -> Floats:
    far = [far_from(hearing.area, one.x, one.y, one.log_range) for one in sources]
    return background(observation, np.logical_and.reduce(far))


def _rates_with(hearing: Hearing, floor: Floats, sources: list[Posterior]) -> Floats:
    """Each mote's chance of firing from its background and these sources."""
    quiet, gain = 1 - floor, hearing.gain.astype(np.float32)
    for source in sources:
        hypothesis = np.array([[source.x], [source.y], [source.log_range]], np.float32)
        faintness = hearing.faintness(np.arange(len(gain)), gain, hypothesis)[:, 0]
        quiet *= faintness / (faintness + 1)
    return 1 - quiet


def _distinct(sources: list[Posterior]) -> bool:
    """Whether no source lies within another's range, where it could be an echo or a lobe."""
    return all(
        math.hypot(a.x - b.x, a.y - b.y) > math.exp(max(a.log_range, b.log_range))
        for index, a in enumerate(sources)
        for b in sources[:index]
    )
