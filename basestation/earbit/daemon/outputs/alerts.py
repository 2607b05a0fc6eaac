"""Raises one alert for each incident, and a sign of life each day."""

import logging
import time
from contextlib import suppress

from earbit.daemon.listener import MAX_WAITING_UPDATES, Listener, Occasion, Update
from earbit.daemon.outputs import messages
from earbit.daemon.outputs.channels import open_channels
from earbit.daemon.outputs.outbox import AlertOutbox
from earbit.daemon.outputs.sender import Sender
from earbit.daemon.outputs.triage import Triage
from earbit.model.incidents import Incident
from earbit.model.records import Setup
from earbit.site import Site
from earbit.site.output_settings import minute_of_day
from earbit.store import Store, Stretch
from earbit.store.database import StoreError
from earbit.store.setups import bare_setup_of

log = logging.getLogger(__name__)

# Motes need a few heartbeats to show up after a start. Until then the site would look dead.
SETTLING_ROUNDS = 120
# A crash can come between storing an incident and queueing its alert, by at most this much.
_CATCH_UP_ROUNDS = 2 * MAX_WAITING_UPDATES
_CLOSING_S = 2.0  # for the last deliveries; what is left stays in the outbox
_DAY_S = 86400


class Alerts(Listener):
    def __init__(self, site: Site, occasion: Occasion) -> None:
        channels = open_channels(site.settings.alerts)
        self._rehearsal = occasion.rehearsal
        self._site = site
        self._triage = Triage(site)
        self._rounds = 0
        self.outbox = AlertOutbox(site.path, [channel.identity for channel in channels])
        self.senders = [Sender(channel, self.outbox) for channel in channels]
        if not self.outbox.is_new:
            with suppress(StoreError), Store(site.store_path) as store:  # new ones must still go
                self._catch_up(*_latest_incidents(store))

    def start(self) -> None:
        for sender in self.senders:
            sender.start()

    def update(self, update: Update) -> None:
        self._rounds += 1
        self._raise(update.round.setup, update.incidents, update.round.time)
        if self._rounds >= SETTLING_ROUNDS:
            self._give_sign_of_life(update)
        if self._rounds % 60 == 0:
            self.outbox.save_if_behind()

    def close(self) -> None:
        for sender in self.senders:
            sender.stop()
        deadline = time.monotonic() + _CLOSING_S
        for sender in self.senders:
            sender.join(max(0.0, deadline - time.monotonic()))
        self.outbox.close()

    def _catch_up(self, incidents: tuple[Incident, ...], now: float) -> None:
        self._triage.ignored = {one.id: "" for one in incidents if self.outbox.knows(_held(one))}
        self._raise(bare_setup_of(self._site), incidents, now)

    def _raise(self, setup: Setup, incidents: tuple[Incident, ...], now: float) -> None:
        already_ignored = set(self._triage.ignored)
        for incident in self._triage.due(incidents, now):
            alert = messages.incident_alert(self._site, setup, incident)
            self.outbox.put(messages.rehearsed(alert) if self._rehearsal else alert)
            self._wake_senders()
        for one in incidents:
            if one.id in self._triage.ignored and one.id not in already_ignored:
                log.info("no alert for incident %d: %s", one.id, self._triage.ignored[one.id])
                self.outbox.remember(_held(one))

    def _give_sign_of_life(self, update: Update) -> None:
        now, wanted = update.round.time, self._site.settings.alerts.sign_of_life
        local = messages.local_time(self._site, now)
        if not wanted or 60 * local.hour + local.minute < minute_of_day(wanted):
            return
        if self.outbox.knows(messages.sign_of_life_id(self._site, now)):
            return
        incidents = None
        with suppress(StoreError), Store(self._site.store_path) as store:  # it must still go out
            incidents = len(store.incidents(Stretch(start=now - _DAY_S)))
        self.outbox.put(messages.sign_of_life(self._site, update, incidents), replaces_kind=True)
        self._wake_senders()

    def _wake_senders(self) -> None:
        for sender in self.senders:
            sender.wake()


def _held(incident: Incident) -> str:
    """The id under which the outbox remembers that a rule holds the incident back."""
    return f"ignored-{messages.incident_alert_id(incident)}"


def _latest_incidents(store: Store) -> tuple[tuple[Incident, ...], float]:
    """The incidents in the last stored rounds, and when those rounds ended."""
    spans, first, wanted = store.spans(), 0, _CATCH_UP_ROUNDS
    for span in reversed(spans):
        first = max(span.first, span.last - wanted + 1)
        wanted -= span.last - first + 1
        if not wanted:
            break
    # Marked as closed, so that none waits for a fix which may never come.
    latest = (one._replace(open=False) for one in store.incidents(Stretch(first=first)))
    return tuple(latest), spans[-1].end if spans else 0.0
