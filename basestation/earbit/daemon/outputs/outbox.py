"""The alerts that wait for the uplink, and the memory of those already raised, on disk."""

import json
import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earbit.daemon.outputs.channels import Alert
from earbit.errors import InputError
from earbit.files.atomic import write_atomically
from earbit.site.settings_file import check_format

log = logging.getLogger(__name__)

OUTBOX_FILE = "outbox.json"
FORMAT = 1
MAX_WAITING = 2000  # bounds the file, which is rewritten whole for each alert
MAX_REMEMBERED = 2000  # ids, enough for every alert of a full queue
# A long queue is saved only every few deliveries, to spare the card. A crash would repeat those.
_WAITING_PER_UNSAVED = 50


@dataclass
class _Content:
    format: int = FORMAT
    raised: list[str] = field(default_factory=list)
    """The ids of the latest alerts, oldest first."""
    waiting: list[dict[str, Any]] = field(default_factory=list)
    """Each is {"alert": ..., "to": the channels that have yet to take it}."""
    channels: list[str] = field(default_factory=list)


class AlertOutbox:
    """A queue for each channel. While the disk is full it carries on from memory."""

    def __init__(self, folder: Path, channels: Sequence[str]) -> None:
        self._path = folder / OUTBOX_FILE
        self._lock = threading.Lock()
        self._unsaved = False
        self._unsaved_deliveries = 0
        self._closed = False
        self.is_new = not self._path.exists()
        self._content = _read(self._path)
        self._adopt(list(channels))

    def knows(self, alert_id: str) -> bool:
        with self._lock:
            return alert_id in self._content.raised

    def remember(self, name: str) -> None:
        """Keep an id that has no alert."""
        with self._lock:
            if self._add_id(name):
                self._save()

    def put(self, alert: Alert, replaces_kind: bool = False) -> None:
        """Queue an alert for every channel, unless one with its id was queued before."""
        with self._lock:
            content = self._content
            if not self._add_id(alert["id"]):
                return
            if replaces_kind:
                content.waiting = [
                    entry for entry in content.waiting if entry["alert"]["kind"] != alert["kind"]
                ]
            content.waiting.append({"alert": alert, "to": list(content.channels)})
            if len(content.waiting) > MAX_WAITING:
                dropped = content.waiting.pop(0)["alert"]["title"]
                log.error("%d alerts are waiting; giving up the oldest: %s", MAX_WAITING, dropped)
            self._save()

    def waiting_for(self, channel: str) -> list[Alert]:
        """The alerts that the channel has not taken, oldest first."""
        with self._lock:
            return [entry["alert"] for entry in self._content.waiting if channel in entry["to"]]

    def delivered(self, channel: str, alert_id: str) -> None:
        with self._lock:
            for entry in self._content.waiting:
                if entry["alert"]["id"] == alert_id:
                    entry["to"] = [other for other in entry["to"] if other != channel]
            self._content.waiting = [entry for entry in self._content.waiting if entry["to"]]
            self._unsaved_deliveries += 1
            if self._unsaved_deliveries * _WAITING_PER_UNSAVED >= len(self._content.waiting):
                self._save()

    def __len__(self) -> int:
        return len(self._content.waiting)

    def save_if_behind(self) -> None:
        with self._lock:
            if self._unsaved or self._unsaved_deliveries:
                self._save()

    def close(self) -> None:
        """Write no more: a delivery that hung must not overwrite the file of a later outbox."""
        self.save_if_behind()
        with self._lock:
            self._closed = True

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
            kept = [channel for channel in entry["to"] if channel in channels]
            entry["to"] = kept if kept == entry["to"] else kept + new
        content.waiting = [entry for entry in content.waiting if entry["to"]]
        content.channels = channels
        self._save()

    def _save(self) -> None:
        if self._closed:
            return
        try:
            write_atomically(self._path, json.dumps(vars(self._content)), 0o600)
        except OSError as error:
            if not self._unsaved:
                log.error("cannot save the alert queue, so a restart would lose it: %s", error)
            self._unsaved = True
        else:
            self._unsaved, self._unsaved_deliveries = False, 0


def waiting_alerts(folder: Path) -> int:
    """How many alerts wait in a site's outbox, whether or not its daemon runs."""
    return len(_read(folder / OUTBOX_FILE).waiting)


def _read(path: Path) -> _Content:
    try:
        data = json.loads(path.read_bytes())
        check_format(data, FORMAT, path)
        return _Content(**data)
    except FileNotFoundError:
        return _Content()
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}); move it away to start with an empty alert queue"
        ) from error
