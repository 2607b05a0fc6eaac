"""Publishes fixes, incidents and the site's state to an MQTT broker."""

import re
import threading
from contextlib import suppress
from typing import Any

import numpy as np

from earbit.daemon.listener import Listener, Occasion, Update
from earbit.daemon.mqtt import Address, Connection
from earbit.daemon.outputs import upkeep
from earbit.daemon.outputs.home_assistant import discovery_messages
from earbit.daemon.outputs.triage import Triage
from earbit.files.records import (
    fix_record,
    incident_record,
    json_text,
)
from earbit.files.times import iso_time
from earbit.model.incidents import Incident
from earbit.site import Site
from earbit.store import Store
from earbit.store.database import StoreError

_FLEET_EVERY_ROUNDS = 30  # counting takes a pass over all motes


class Publisher(Listener):
    def __init__(self, site: Site, _: Occasion) -> None:
        settings = site.settings.mqtt
        assert settings.url
        address = Address.parse(settings.url.get_secret_value())
        slug = re.sub(r"\W+", "-", site.name.lower()).strip("-") or "site"
        self._site = site
        self._topic = settings.topic or address.prefix or f"earbit/{slug}"
        self._triage = Triage(site)
        self._fleet: dict[str, int] = {}
        self._rounds = 0
        self._lock = threading.Lock()
        # All that is retained, to be said again to a broker or a Home Assistant that restarted.
        self._retained: dict[str, str] = {}
        will = f"{self._topic}/status", "offline"
        self.connection = Connection(address, will, on_connect=self._announce)
        if settings.home_assistant:
            for topic, config in discovery_messages(site, self._topic).items():
                self._retained[topic] = json_text(config)
            self.connection.subscribe(f"{settings.discovery_prefix}/status", self._on_birth)
        self._retained[will[0]] = "online"

    def start(self) -> None:
        with suppress(StoreError), Store(self._site.store_path) as store:
            # This also keeps an incident that spans a restart from being opened twice.
            for incident in self._triage.due(store.newest_incidents(100), now=0.0)[:1]:
                self._retain_incident(incident)
        self.connection.start()

    def update(self, update: Update) -> None:
        record = update.round
        if record.fixes and self.connection.connected.is_set():
            fixes = [
                fix_record(fix, record.setup.frame, with_incident=True) for fix in record.fixes
            ]
            content = {"round": record.number, "time": iso_time(record.time), "fixes": fixes}
            self.connection.publish(f"{self._topic}/fix", json_text(content))
        due = self._triage.due(update.incidents, record.time)
        raised = [one for one in update.incidents if one.id in self._triage.raised]
        for incident in due:
            self._publish_event("opened", incident)
        for incident in raised:
            if not incident.open:
                self._publish_event("closed", incident)
        if raised:
            self._retain_incident(max(raised, key=lambda incident: incident.id))
        self._retain("state", self._state(update, any(incident.open for incident in raised)))

    def close(self) -> None:
        self.connection.close()

    def _state(self, update: Update, incident: bool) -> dict[str, Any]:
        if self._rounds % _FLEET_EVERY_ROUNDS == 0:
            bits = update.round.bits
            fleet = upkeep.by_urgency(update.fleet, self._site.settings.alerts.low_battery_v)
            self._fleet = {
                "motes": len(bits.codes),
                "motes_listening": int(np.count_nonzero(bits.known & ~bits.excluded)),
                "motes_to_visit": sum(advice is not None for _, advice in fleet),
            }
        self._rounds += 1
        return {"incident": incident, "problem": upkeep.site_problem(update), **self._fleet}

    def _publish_event(self, event: str, incident: Incident) -> None:
        content = {"event": event} | incident_record(incident, self._site.frame)
        self.connection.publish(f"{self._topic}/incident", json_text(content), qos=1)

    def _retain_incident(self, incident: Incident) -> None:
        view = incident_record(incident, self._site.frame)
        self._retain("last_incident", view)
        if "lat" in view:
            place = {"latitude": view["lat"], "longitude": view["lon"]}
            self._retain("position", place | {"gps_accuracy": round(view["radius_m"])})

    def _retain(self, name: str, content: dict[str, Any]) -> None:
        topic, payload = f"{self._topic}/{name}", json_text(content)
        with self._lock:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                if self.connection.connected.is_set():
                    self.connection.publish(topic, payload, retain=True)

    def _announce(self) -> None:
        # At QoS 0, which nothing queues: a stale state must never follow a fresh one.
        with self._lock:
            for topic, payload in self._retained.items():
                self.connection.publish(topic, payload, retain=True)

    def _on_birth(self, _topic: str, payload: bytes) -> None:
        if payload == b"online":
            self._announce()
