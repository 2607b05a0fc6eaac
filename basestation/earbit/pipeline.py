"""The one path that live, replayed and recorded rounds take: bits to fixes, tracks, incidents."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from earbit.errors import InputError
from earbit.locator import Locator
from earbit.results import Fix, Observation, Result
from earbit.tracking.backdrop import Backdrop
from earbit.tracking.bang import BangFinder
from earbit.tracking.incidents import Incident, IncidentEvent, Incidents
from earbit.tracking.tracker import TrackedFix, Tracker
from earbit.tracking.wake import is_wake

__all__ = ["Incident", "IncidentEvent", "NextIds", "Pipeline", "RoundResult", "TrackedFix"]

STATE_VERSION = 1
CONFIRM_S = 4.0
COAST_S = 12.0
CLOSE_S = 120.0
_FIXES_BEFORE_A_WAKE = 3
_LEAST_COAST_ROUNDS = 5


class NextIds(NamedTuple):
    """The ids that the next track and the next incident will get."""

    track: int = 1
    incident: int = 1


class RoundResult(Result):
    """A round's `Result`. With tracking, its fixes are `TrackedFix`es and it has `events`."""

    def __init__(
        self,
        number: int,
        result: Result,
        fixes: Sequence[Fix],
        events: Sequence[IncidentEvent] = (),
    ) -> None:
        super().__init__(result.detected, lambda: result.region, fixes, result.site_noise)
        self.round = number
        self.events = list(events)


class Pipeline:
    """Runs a `Locator` over numbered rounds. Results follow from the state and the bits alone.

    Args:
        round_s: the length of a round, for speeds, waiting times and the travel of sound.
        track: join rounds into tracks and incidents. Without it each round stands alone.
        next_ids: where ids go on from, when this pipeline replaces another.
    """

    def __init__(
        self,
        locator: Locator,
        round_s: float = 1.0,
        *,
        track: bool = True,
        next_ids: tuple[int, int] = (1, 1),
    ) -> None:
        if not 0 < round_s < math.inf:
            raise InputError(f"the length of a round must be above 0 s, not {round_s}")
        self.locator = locator
        self.track = track
        self.last_round: int | None = None
        layout = locator.layout
        self._bangs = BangFinder(locator, round_s)
        confirm_rounds = max(math.ceil(CONFIRM_S / round_s), self._bangs.span_rounds)
        coast_rounds = max(math.ceil(COAST_S / round_s), confirm_rounds + 1, _LEAST_COAST_ROUNDS)
        close_rounds = max(math.ceil(CLOSE_S / round_s), coast_rounds + 1)
        self._tracker = Tracker(layout.extent or 1.0, round_s, coast_rounds, next_ids[0])
        self._backdrop = Backdrop(coast_rounds)
        self._coast_rounds = coast_rounds
        self._incidents = Incidents(
            self._backdrop, layout.spacing, confirm_rounds, close_rounds, next_ids[1]
        )

    @property
    def next_ids(self) -> NextIds:
        return NextIds(self._tracker.next_id, self._incidents.next_id)

    @property
    def open_incidents(self) -> list[Incident]:
        return list(self._incidents.open.values())

    def step(
        self,
        number: int,
        bits: ArrayLike,
        offsets_db: ArrayLike | None = None,
        *,
        loss: ArrayLike | None = None,
        thresholds_db: ArrayLike | None = None,
    ) -> RoundResult:
        """Take round `number`. Numbers must rise, and may skip. The rest is as `Locator.locate`."""
        number = operator.index(number)
        if self.track and self.last_round is not None and number <= self.last_round:
            raise InputError(f"rounds must rise, but round {number} follows {self.last_round}")
        observation = self.locator.observe(bits, offsets_db, loss=loss, thresholds_db=thresholds_db)
        result = self.locator.judge(observation)
        self.last_round = number
        if not self.track:
            return RoundResult(number, result, result.fixes)
        result, fixes = self._follow(number, observation, result)
        events: list[IncidentEvent] = []
        if self._tracker.tracks or self._incidents.open:
            events = self._incidents.step(number, self._tracker.tracks)
            self._tracker.prune(number)
        return RoundResult(number, result, fixes, events)

    def finish(self) -> list[IncidentEvent]:
        """End all tracks, open the incidents that were waiting to be confirmed, and close all."""
        tracks, self._tracker.tracks = self._tracker.tracks, []
        return self._incidents.finish((self.last_round or 0) + self._coast_rounds, tracks)

    def state(self) -> dict[str, Any]:
        """All that the later rounds depend on, the locator's learning included, as JSON data."""
        parts = {name: part.state() for name, part in self._parts().items()}
        return {"version": STATE_VERSION, "last_round": self.last_round} | parts

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from the `state()` of a pipeline with the same motes and options."""
        if state["version"] > STATE_VERSION:
            raise InputError(
                f"this state has version {state['version']}, from a newer Earbit: upgrade to use it"
            )
        self.last_round = state["last_round"]
        for name, part in self._parts().items():
            part.restore(state[name])

    def _parts(self) -> dict[str, Locator | Backdrop | BangFinder | Tracker | Incidents]:
        return {
            "locator": self.locator,
            "backdrop": self._backdrop,
            "bangs": self._bangs,
            "tracks": self._tracker,
            "incidents": self._incidents,
        }

    def _follow(
        self, number: int, observation: Observation, result: Result
    ) -> tuple[Result, list[TrackedFix]]:
        """Update the tracks. A bang's fix replaces what the locator made of this round alone."""
        stir = self._backdrop.note(number, observation, result)
        bang = self._bangs.step(number, observation, result, stir)
        # A faint source that comes and goes would pass for one bang after another.
        if bang is None or (
            not result.site_noise
            and self._tracker.carries_on(number, result.fixes, bang.first_round)
        ):
            if result.fixes and self._is_wake(number, observation):
                return Result(True, lambda: result.region), []
            return result, self._tracker.step(number, result.fixes) if result.fixes else []
        unplaced = all(track.last_round < bang.first_round for track in self._tracker.tracks)
        self._backdrop.explain(bang.first_round, bang.last_round)
        fix = self._tracker.place_bang(bang.last_round, bang.result.fixes[0], bang.first_round)
        return (bang.result, [fix]) if bang.last_round == number or unplaced else (result, [])

    def _is_wake(self, number: int, observation: Observation) -> bool:
        """Whether this round holds only what the one source of the last rounds left behind."""
        since = number - self._bangs.span_rounds
        recent = [track for track in self._tracker.tracks if track.last_round >= since]
        if len(recent) != 1 or recent[0].fixes < _FIXES_BEFORE_A_WAKE or self.locator.assume_source:
            return False
        return is_wake(self.locator.layout.positions, observation, recent[0].place()[:2])
