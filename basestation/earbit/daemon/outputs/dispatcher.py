"""What alerts and MQTT share: a message waits on the disk until it is taken, and is raised once."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from earbit.daemon.listener import MAX_WAITING_UPDATES, Listener, Update
from earbit.daemon.outputs import messages, site_messages
from earbit.daemon.outputs.channels import Alert, Channel
from earbit.daemon.outputs.outbox import AlertOutbox
from earbit.daemon.outputs.sender import Sender
from earbit.daemon.outputs.triage import Triage
from earbit.daemon.outputs.vigil import Vigil
from earbit.model.incidents import Incident
from earbit.site import Site
from earbit.store import Store, Stretch
from earbit.store.database import StoreError

log = logging.getLogger(__name__)

# A crash can come between storing an incident and queueing its alert, by at most this much.
_CATCH_UP_ROUNDS = 2 * MAX_WAITING_UPDATES
_CLOSING_S = 2.0  # for the last deliveries; what is left stays in the outbox
_SAVE_ROUNDS = 60  # between tries to write an outbox that the disk lacks


class Dispatcher(Listener):
    """It tells of the site's troubles. A subclass tells of incidents, and whatever else it will."""

    def __init__(self, site: Site, file_name: str, channels: Sequence[Channel]) -> None:
        self._site = site
        self._rounds = 0
        self._triage = Triage(site)
        self.outbox = AlertOutbox(site.path / file_name, [one.identity for one in channels])
        self.senders = [Sender(channel, self.outbox) for channel in channels]
        self._vigil = Vigil(self.outbox.troubles)
        if self.outbox.damage:
            self._put(site_messages.damage_alert(site, file_name, self.outbox.damage, time.time()))

    def start(self) -> None:
        for sender in self.senders:
            sender.start()

    def update(self, update: Update) -> None:
        self._rounds += 1
        with self.outbox.lock:  # so that no save has a trouble as told, but not its alert
            begun, over = self._vigil.news(update.troubles, update.round.setup.round_s)
            if begun:
                self._put(site_messages.trouble_alert(self._site, update, begun))
            if over:
                self._put(site_messages.mended_alert(self._site, update, over))
        if self._rounds % _SAVE_ROUNDS == 0:
            self.outbox.save_if_behind()

    def close(self) -> None:
        for sender in self.senders:
            sender.stop()
        deadline = time.monotonic() + _CLOSING_S
        for sender in self.senders:
            sender.join(max(0.0, deadline - time.monotonic()))
        self.outbox.close()

    def _put(self, alert: Alert, replaces_kind: bool = False) -> None:
        self.outbox.put(alert, replaces_kind)
        self._wake_senders()

    def _wake_senders(self) -> None:
        for sender in self.senders:
            sender.wake()

    def _due(self, incidents: Sequence[Incident], now: float) -> list[Incident]:
        """As `Triage.due`, but which ones a rule holds back is remembered over a restart."""
        ignored = self._triage.ignored
        ignored |= {one.id: "" for one in incidents if one.id not in ignored and self._is_held(one)}
        due = self._triage.due(incidents, now)
        for one in incidents:
            if one.id in self._triage.ignored and not self._is_held(one):
                log.info("no alert for incident %d: %s", one.id, self._triage.ignored[one.id])
                self.outbox.remember(_held(one))
        return due

    def _is_held(self, incident: Incident) -> bool:
        return self.outbox.knows(_held(incident))

    def _perhaps_missed(self) -> list[Incident]:
        """The incidents in the last stored rounds, unless this output has just been switched on."""
        if not self.outbox.is_new:
            with suppress(StoreError), Store(self._site.store_path) as store:  # new ones must go
                # Marked as closed, so that none waits for a fix which may never come.
                return [one._replace(open=False) for one in store.incidents(_last_rounds(store))]
        return []


def _held(incident: Incident) -> str:
    """The id under which the outbox remembers that a rule holds the incident back."""
    return f"ignored-{messages.incident_alert_id(incident)}"


def _last_rounds(store: Store) -> Stretch:
    first, wanted = 0, _CATCH_UP_ROUNDS
    for span in reversed(store.spans()):
        first = max(span.first, span.last - wanted + 1)
        wanted -= span.last - first + 1
        if not wanted:
            break
    return Stretch(first=first)
