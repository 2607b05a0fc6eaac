"""Locates each closed round, and stores it with all that follows from it."""

import logging
from collections import Counter

from earbit.model.fixes import Result
from earbit.model.incidents import Incident, IncidentEvent
from earbit.model.records import Round, Setup, Span, Stretch
from earbit.network.event_log import EventLog
from earbit.pipeline import Pipeline
from earbit.store.database import pack_json
from earbit.store.locating import RoundLocator
from earbit.store.replay import Replayer
from earbit.store.writer import Entry, Writer

log = logging.getLogger(__name__)

# A restart recomputes the rounds since the last checkpoint, and a replay those since a kept one.
CHECKPOINT_ROUNDS = 60
KEPT_CHECKPOINT_ROUNDS = 3600
# Locating that fails in this many rounds in a row may be failing on its own state.
_HOPELESS_ROUNDS = 10


class Recorder:
    """Goes on from where the store ends, with its tracks and open incidents."""

    def __init__(
        self, writer: Writer, setup: Setup, counters: Counter[str], event_log: EventLog
    ) -> None:
        self.incidents: tuple[Incident, ...] = ()
        """Those that are open, and those that the last round closed."""
        self.opened: tuple[Incident, ...] = ()
        """Those that the last round opened."""
        self._writer = writer
        self._counters = counters
        self._event_log = event_log
        self._open = {one.id: one for one in writer.incidents() if one.open}
        spans = writer.spans()
        self._runs: list[Span] = spans[-2:]  # enough to date any round that a track can reach
        self._untold: list[Incident] = []  # those that the store has wrong, or lacks
        resumed = self._resume(spans[-1].last) if spans else None
        self._round_locator = resumed or self._start(setup, writer.next_ids())
        self._failed_in_a_row = 0
        self._is_displaced = False
        self._checkpoint: bytes | None = None
        self._rounds_since_kept: int | None = None

    def record(self, entry: Entry) -> Result | None:
        """Complete the entry with its results, and commit it. None if locating failed."""
        bare = entry.round
        self._note_date(bare, entry.clock_correction)
        self._mend(bare.setup)
        events = self._round_locator.follow(bare.setup)
        self._add_checkpoint(entry, new_pipeline=events is not None)
        events = events or []
        result = self._judge(entry)
        events += result.events if result else []
        if far := result and result.far_sound:
            entry.addenda.far_sounds.append(far)
            log.info("a far sound was heard in rounds %d to %d", far.first_round, far.last_round)
        opened = self._add_incidents(entry, events)
        self._counters.update(
            rounds=1,
            detections=entry.round.detected,
            fixes=len(entry.round.fixes),
            incidents=len(opened),
        )
        self._commit(entry)
        shown = {one.id: one for one in entry.incidents} | self._open
        self.incidents, self.opened = tuple(shown.values()), tuple(shown[i] for i in opened)
        return result

    def prepare(self) -> None:
        """Do now what would otherwise delay the next round's fix."""
        if (self._rounds_since_kept or 0) % CHECKPOINT_ROUNDS == 0:
            self._checkpoint = pack_json(self._round_locator.pipeline.state())

    def _resume(self, last: int) -> RoundLocator | None:
        replayer = Replayer(self._writer, {}, repaired=False)
        try:
            if self._writer.checkpoint(last):
                for _ in replayer.run(Stretch(first=last)):
                    pass
        except Exception:
            log.exception("cannot go on from the stored state; learning starts afresh")
            return None
        round_locator = replayer.round_locator
        return (
            round_locator if round_locator and self._matches_store(round_locator.pipeline) else None
        )

    def _matches_store(self, pipeline: Pipeline) -> bool:
        """It may not if a full disk cost some rounds, or an upgrade changed what they yield."""
        ends = {one.id: one.last_round for one in pipeline.open_incidents}
        same_open = ends.keys() == self._open.keys() and all(
            ends[one.id] >= one.last_round for one in self._open.values()
        )
        ids, (track, incident) = pipeline.next_ids, self._writer.next_ids()
        return same_open and ids.track >= track and ids.incident >= incident

    def _start(self, setup: Setup, next_ids: tuple[int, int]) -> RoundLocator:
        self._untold = [one._replace(open=False) for one in self._open.values()]
        self._open = {}
        return RoundLocator(setup, next_ids)

    def _mend(self, setup: Setup) -> None:
        """A new pipeline and a new store each start with a checkpoint."""
        if self._failed_in_a_row == _HOPELESS_ROUNDS:
            text = "locating keeps failing; learning starts afresh"
            self._event_log.tell("daemon", "", text, logging.ERROR)
            self._round_locator = self._start(setup, self._round_locator.pipeline.next_ids)
            self._rounds_since_kept = None
        if self._writer.is_displaced() and not self._is_displaced:
            text = f"{self._writer.path} was moved or deleted; rounds go to a file of that name"
            self._event_log.tell("store", "", text, logging.WARNING)
            self._rounds_since_kept = None
            self._untold += self._open.values()
            self._is_displaced = True

    def _judge(self, entry: Entry) -> Result | None:
        try:
            entry.round, result = self._round_locator.judge(entry.round)
        except Exception:
            # The bits are the record, and a fault in a method must not cost them.
            if not self._counters["rounds_failed"]:
                log.exception("locating failed in round %d; its bits are kept", entry.round.number)
            self._counters["rounds_failed"] += 1
            self._failed_in_a_row += 1
            return None
        self._failed_in_a_row = 0
        return result

    def _add_checkpoint(self, entry: Entry, new_pipeline: bool) -> None:
        prepared, self._checkpoint = self._checkpoint, None
        if new_pipeline or self._rounds_since_kept is None:
            prepared, self._rounds_since_kept = pack_json(self._round_locator.pipeline.state()), 0
        entry.checkpoint, entry.keep_checkpoint = prepared, self._rounds_since_kept == 0
        self._rounds_since_kept = (self._rounds_since_kept + 1) % KEPT_CHECKPOINT_ROUNDS

    def _add_incidents(self, entry: Entry, events: list[IncidentEvent]) -> list[int]:
        """Gives the ids of those that opened."""
        changed = {one.id: one for one in self._untold}
        self._untold = []
        for change, live in events:
            changed[live.id] = self._open[live.id] = self._dated(live)
            entry.incident_of_track |= dict.fromkeys(live.track_ids, live.id)
            if change == "closed":
                del self._open[live.id]
            if change != "updated":
                place = f"x {live.x:.0f}, y {live.y:.0f}, within {live.radius_m:.0f} m"
                log.info("incident %d %s at %s", live.id, change, place)
        entry.incidents = list(changed.values())
        return [live.id for change, live in events if change == "opened"]

    def _dated(self, live: Incident) -> Incident:
        before = self._open.get(live.id)
        start = before.start if before else self._date_of(live.first_round)
        is_same = before is not None and before.last_round == live.last_round
        end = before.end if before and is_same else self._date_of(live.last_round, 1)
        return live._replace(start=start, end=end, fixes=0, track_ids=())  # as a store gives it

    def _note_date(self, bare: Round, correction: tuple[int, float] | None) -> None:
        if correction:
            since, step_s = correction
            for one in self._open.values():
                start = round(one.start + step_s * (one.first_round >= since), 3)
                end = round(one.end + step_s * (one.last_round >= since), 3)
                self._open[one.id] = one._replace(start=start, end=end)
        run = Span(bare.number, bare.number, bare.time, bare.setup.round_s, 0, True, True)
        if self._runs and self._runs[-1].last + 1 == bare.number:
            first = self._runs.pop().first
            run = run._replace(first=first, start=run.time_of(first))
        self._runs = [*self._runs[-2:], run]

    def _date_of(self, number: int, rounds_later: int = 0) -> float:
        run = next((run for run in reversed(self._runs) if run.first <= number), self._runs[0])
        return run.time_of(number + rounds_later)

    def _commit(self, entry: Entry) -> None:
        writer, failure = self._writer, self._writer.failure
        writer.add(entry)
        if writer.commit():
            self._is_displaced = False
        self._counters["rounds_unstored"] = writer.rounds_lost
        if writer.failure and not failure:
            text = f"cannot store rounds; locating goes on, and they wait: {writer.failure}"
            self._event_log.tell("store", "", text, logging.ERROR)
        elif failure and not writer.failure:
            self._event_log.tell("store", "", "the store takes rounds again")
