"""The alerts that wait for the uplink, and the memory of those already raised, on disk."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path

from earbit.daemon.outputs import outbox_file
from earbit.daemon.outputs.channels import Alert
from earbit.daemon.outputs.outbox_file import Content, DamagedOutboxError, Waiting
from earbit.files.atomic import set_aside, write_atomically

log = logging.getLogger(__name__)

OUTBOX_FILE = "outbox.json"
MAX_WAITING = 2000  # bounds the file, which is rewritten whole for each alert
MAX_REMEMBERED = 2000  # ids, enough for every alert of a full queue
# A long queue is saved only every few deliveries, to spare the card. A crash would repeat those.
_WAITING_PER_UNSAVED = 50


class AlertOutbox:
    """A queue for each channel. While the disk is full it carries on from memory."""

    def __init__(self, path: Path, channels: Sequence[str]) -> None:
        self._path = path
        self._unsaved = False
        self._unsaved_deliveries = 0
        self._closed = False
        self.is_new = not path.exists()
        self.damage: str | None = None
        """What to tell a person, if the file was found damaged."""
        self._content = self._load(list(channels))
        self.lock = threading.RLock()
        self.troubles = self._content.troubles
        """A `Vigil`'s memory, which is saved with the alerts. Hold `lock` to change it."""
        self._adopt(list(channels))

    def knows(self, alert_id: str) -> bool:
        with self.lock:
            return alert_id in self._content.raised

    def remember(self, name: str) -> None:
        """Keep an id that has no alert."""
        with self.lock:
            if self._add_id(name):
                self._save()

    def put(self, alert: Alert, replaces_kind: bool = False) -> None:
        """Queue an alert for every channel, unless one with its id was queued before."""
        with self.lock:
            content = self._content
            if not self._add_id(alert["id"]):
                return
            if replaces_kind:
                content.waiting = [
                    entry for entry in content.waiting if entry.alert["kind"] != alert["kind"]
                ]
            content.waiting.append(Waiting(dict(alert), list(content.channels)))
            if len(content.waiting) > MAX_WAITING:
                dropped = content.waiting.pop(0).alert["title"]
                log.error("%d alerts are waiting; giving up the oldest: %s", MAX_WAITING, dropped)
            self._save()

    def waiting_for(self, channel: str) -> list[Alert]:
        """The alerts that the channel has not taken, oldest first."""
        with self.lock:
            return [entry.alert for entry in self._content.waiting if channel in entry.to]

    def delivered(self, channel: str, alert_id: str) -> None:
        with self.lock:
            for entry in self._content.waiting:
                if entry.alert["id"] == alert_id:
                    entry.to = [other for other in entry.to if other != channel]
            self._content.waiting = [entry for entry in self._content.waiting if entry.to]
            self._unsaved_deliveries += 1
            if self._unsaved_deliveries * _WAITING_PER_UNSAVED >= len(self._content.waiting):
                self._save()

    def __len__(self) -> int:
        return len(self._content.waiting)

    def save_if_behind(self) -> None:
        with self.lock:
            if self._unsaved or self._unsaved_deliveries:
                self._save()

    def close(self) -> None:
        """Write no more: a delivery that hung must not overwrite the file of a later outbox."""
        with self.lock:
            self._save()
            self._closed = True

    def _load(self, channels: list[str]) -> Content:
        try:
            return outbox_file.read(self._path)
        except DamagedOutboxError:
            content = outbox_file.salvage(self._path, channels)
            try:
                fate = f"It is kept as {set_aside(self._path).name}"
            except OSError as refusal:
                fate = f"It could not be set aside ({refusal.strerror})"
            self.damage = (
                f"The alert queue {self._path.name} was damaged or could not be read. {fate}. "
                "The site goes on listening, but alerts from before may be lost or come twice: "
                "look over the latest incidents on the map."
            )
            log.error("%s is damaged or cannot be read. %s", self._path, fate)
            return content

    def _add_id(self, name: str) -> bool:
        is_new = name not in self._content.raised
        if is_new:
            self._content.raised = [*self._content.raised, name][-MAX_REMEMBERED:]
        return is_new

    def _adopt(self, channels: list[str]) -> None:
        """Hand what a vanished channel had yet to take to the new ones: a URL was corrected."""
        content = self._content
        new = [channel for channel in channels if channel not in content.channels]
        for entry in content.waiting:
            kept = [channel for channel in entry.to if channel in channels]
            entry.to = kept if kept == entry.to else kept + new
        content.waiting = [entry for entry in content.waiting if entry.to]
        content.channels = channels
        self._save()

    def _save(self) -> None:
        if self._closed:
            return
        try:
            write_atomically(self._path, self._content.text(), 0o600)
        except OSError as error:
            if not self._unsaved:
                log.error("cannot save the alert queue, so a restart would lose it: %s", error)
            self._unsaved = True
        else:
            self._unsaved, self._unsaved_deliveries = False, 0


def waiting_alerts(folder: Path) -> int:
    """How many alerts wait in a site's outbox, whether or not its daemon runs."""
    return len(outbox_file.read(folder / OUTBOX_FILE).waiting)
