"""Looks ahead into the rounds that still wait for relays, for a source that is already clear.

Its answers are never stored or announced. It only chooses when rounds are closed, and the site's
own pipeline then finds the same in them. So a replay needs no knowledge of it.
"""

import logging
from collections.abc import Callable, Iterable

from earbit.model.incidents import Incident
from earbit.model.readings import Readings
from earbit.model.records import Setup
from earbit.pipeline import Pipeline
from earbit.store.database import pack_json, unpack_json
from earbit.store.locating import locates_alike, make_pipeline

log = logging.getLogger(__name__)

# A shot is placed once, so one that is less sure than this is worth the wait for more onsets.
_SURE_SHOT_M = 25.0

Drafts = Callable[[bool], Iterable[tuple[int, Readings]]]
"""Gives the open rounds, with the motes that are still awaited as quiet (True) or as unknown."""


class Lookout:
    def __init__(self) -> None:
        self._spare: tuple[Setup, Pipeline] | None = None

    def clear_round(self, setup: Setup, pipeline: Pipeline, drafts: Drafts) -> int | None:
        """The round in which an incident opens, if one does however the awaited motes count.

        Left out, they make chance firings look like a crowd. Taken as quiet, they make the first
        reports of a shower look like one place. A source is one either way.
        """
        try:
            state = pack_json(pipeline.state())
            number = self._opening(setup, state, drafts(False))
            return number if number and self._opening(setup, state, drafts(True)) else None
        except Exception:  # the recorder meets the same fault, and tells of it
            log.debug("looking ahead failed", exc_info=True)
            return None

    def _opening(
        self, setup: Setup, state: bytes, rounds: Iterable[tuple[int, Readings]]
    ) -> int | None:
        if self._spare is None or not locates_alike(setup, self._spare[0]):
            self._spare = setup, make_pipeline(setup)
        pipeline = self._spare[1]
        pipeline.restore(unpack_json(state))
        for number, bits in rounds:
            events = pipeline.step(number, bits).events
            if opened := [incident for change, incident in events if change == "opened"]:
                return number if all(map(_is_placed, opened)) else None
        return None


def _is_placed(incident: Incident) -> bool:
    return not incident.bang or (incident.radius_m or 0) <= _SURE_SHOT_M
