# ruff: noqa: F811
import json
import logging
import re
import select
import shutil
import socket
import threading
from contextlib import contextmanager, suppress

import jinja2
import pytest

from earbit.daemon import mqtt
from earbit.daemon.audience import open_outputs
from earbit.site import Site
from support.broker import broker  # noqa: F401
from support.stage import KENYA, Stage
from support.waiting import wait_until

TOPIC = "earbit/karura"


@pytest.fixture
def stage(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(mqtt, "_RETRY_S", (0.05, 0.05))
    url = broker.url.replace("//", "//earbit:hush-hush@")
    ignore = [{"x": 0, "y": 0, "radius_m": 20}]
    stage = Stage(tmp_path, mqtt={"url": url}, alerts={"ignore": ignore})
    stage.listeners = open_outputs(stage.site, web=False)
    (stage.publisher,) = stage.listeners
    stage.publisher.start()
    wait_until(stage.publisher.connection.connected.is_set)
    yield stage
    stage.publisher.close()


def restart(stage, meanwhile=lambda: None):
    stage.publisher.close()
    stage.listeners = []
    meanwhile()
    stage.listeners = open_outputs(stage.site, web=False)
    (stage.publisher,) = stage.listeners
    stage.publisher.start()


class Uplink(threading.Thread):
    """A way to the broker that can drop the client's side and leave the broker's open."""

    def __init__(self, broker):
        super().__init__(daemon=True)
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self._broker = broker
        self._peers = {}
        self.broker_sides = []
        self.client_sides = []
        self.is_open = True
        self._running = True

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._running = False
        self.join()
        for one in self._server, *self.broker_sides, *self.client_sides:
            one.close()

    def run(self):
        while self._running:
            for ready in select.select([self._server, *self._peers], [], [], 0.02)[0]:
                if ready is self._server:
                    self._accept()
                elif ready in self._peers:
                    self._pass_on(ready)

    def _accept(self):
        near = self._server.accept()[0]
        if not self.is_open:
            near.close()
            return
        far = socket.create_connection(("127.0.0.1", self._broker.port))
        self._peers |= {near: far, far: near}
        self.client_sides.append(near)
        self.broker_sides.append(far)

    def _pass_on(self, source):
        with suppress(OSError):
            if data := source.recv(1 << 16):
                self._peers[source].sendall(data)
                return
        del self._peers[self._peers.pop(source)]

    def drop(self):
        self.client_sides[-1].shutdown(socket.SHUT_RDWR)


@pytest.fixture
def uplink(stage, broker):
    with Uplink(broker) as uplink:
        settings = stage.site.path / "site.toml"
        settings.write_text(settings.read_text().replace(f":{broker.port}", uplink.url[16:]))
        stage.site = Site.open(stage.site.path)
        restart(stage)
        wait_until(stage.publisher.connection.connected.is_set)
        yield uplink
        stage.publisher.close()


class HomeAssistant:
    """Finds entities and works out their states as the MQTT integration's manual says."""

    def __init__(self, broker):
        self.messages = []
        self.connection = mqtt.Connection(mqtt.Address.parse(broker.url), "home")
        self.connection.subscribe("#", lambda topic, text: self.messages.append((topic, text)))

    def on(self, topic):
        return [text.decode() for name, text in list(self.messages) if name == topic]

    def events(self):
        return [(one["id"], one["event"]) for one in map(json.loads, self.on(f"{TOPIC}/incident"))]

    def entities(self):
        pattern = r"homeassistant/(sensor|binary_sensor|device_tracker)/[\w-]+/config"
        found = [json.loads(t) for n, t in list(self.messages) if re.fullmatch(pattern, n, re.A)]
        return {config["name"]: config for config in found}

    def read(self, name, key):
        config = self.entities().get(name)
        texts = config and self.on(config[key].replace("~", config["~"]))
        return texts[-1] if texts else None

    def state(self, name):
        if self.read(name, "availability_topic") != "online":
            return "unavailable"
        text = self.read(name, "state_topic")
        template = self.entities()[name]["value_template"]
        strict = jinja2.Template(template, undefined=jinja2.StrictUndefined)
        return text and strict.render(value_json=json.loads(text))


@contextmanager
def watching(broker):
    home = HomeAssistant(broker)
    home.connection.start()
    wait_until(lambda: home.on(f"{TOPIC}/status"))
    yield home
    home.connection.close()


def test_home_assistant_follows_an_incident(stage, broker):
    with watching(broker) as home:
        stage.play((50, 50))
        wait_until(lambda: home.state("Incident") == "ON")
        assert home.state("Last incident") == "2027-03-01T00:00:00.000Z"
        assert [home.state(name) for name in ("Motes listening", "Problem")] == ["36", "OFF"]
        place = json.loads(home.read("Source", "json_attributes_topic"))
        lat, lon = KENYA.to_latlon(50, 50)
        assert place == pytest.approx({"latitude": lat, "longitude": lon, "gps_accuracy": 8})
        assert len({config["unique_id"] for config in home.entities().values()}) == 8
        stage.play(heard=False)
        wait_until(lambda: home.state("Incident") == "OFF" and home.state("Problem") == "ON")
        stage.publisher.close()
        wait_until(lambda: home.state("Incident") == "unavailable")


def test_an_ignored_incident_gives_fixes_but_no_event(stage, broker):
    with watching(broker) as home:
        stage.sound((5, 5), rounds=2)
        stage.sound((50, 50), rounds=2)
        wait_until(lambda: len(home.on(f"{TOPIC}/incident")) == 2)
        assert home.events() == [(2, "opened"), (2, "closed")]
        fixes = [json.loads(text)["fixes"][0]["x"] for text in home.on(f"{TOPIC}/fix")]
        assert fixes == [5, 5, 50, 50]


def test_an_incident_that_spans_a_restart_is_opened_once(stage, broker):
    with watching(broker) as home:
        stage.play((50, 50))
        wait_until(lambda: home.on(f"{TOPIC}/incident"))
        restart(stage)
        stage.sound((50, 50))
        wait_until(lambda: "closed" in home.on(f"{TOPIC}/incident")[-1])
        assert len(home.on(f"{TOPIC}/incident")) == 2


def test_discovery_and_state_return_after_a_broker_restart(stage, broker, caplog):
    caplog.set_level(logging.DEBUG)
    stage.play()
    broker.stop()
    wait_until(lambda: not stage.publisher.connection.connected.is_set())
    stage.play((50, 50))
    broker.start()
    with watching(broker) as home:
        wait_until(lambda: home.state("Incident") == "ON" and len(home.entities()) == 8)
    assert "was lost" in caplog.text
    assert "hush" not in caplog.text


def test_the_birth_of_home_assistant_brings_discovery_again(stage, broker):
    with watching(broker) as home:
        wait_until(lambda: len(home.entities()) == 8)
        home.messages.clear()
        home.connection.publish("homeassistant/status", "online")
        wait_until(lambda: len(home.entities()) == 8)


def test_the_broker_ends_the_old_connection_after_a_one_sided_drop(uplink, broker):
    """So its will cannot come later, when it would time out."""
    with watching(broker) as home:
        uplink.drop()
        wait_until(lambda: len(uplink.broker_sides) == 2)
        old = uplink.broker_sides[0]
        old.settimeout(10)  # under the 22 s after which the broker would give it up anyway
        while old.recv(1 << 16):
            pass
        wait_until(lambda: home.on(f"{TOPIC}/status")[1:][-1:] == ["online"])


def test_the_will_of_a_host_that_was_replaced_is_overwritten(stage, broker):
    with watching(broker) as home:
        home.connection.publish(f"{TOPIC}/status", "offline", retain=True)
        wait_until(lambda: home.on(f"{TOPIC}/status")[-2:] == ["offline", "online"])


def test_a_namesake_a_copy_and_a_rehearsal_kick_nobody_off(stage, broker, tmp_path, caplog):
    namesake = Stage(tmp_path / "namesake", mqtt={"url": broker.url}).site
    copy = Site.open(shutil.copytree(stage.site.path, tmp_path / "copy"))
    others = [
        *open_outputs(namesake, web=False),
        *open_outputs(copy, web=False),
        *open_outputs(stage.site, web=False, rehearsal=True),
    ]
    for other in others:
        other.start()
        wait_until(other.connection.connected.is_set)
    for one in stage.publisher, *others:
        assert one.connection.deliver("probe", "")
    for other in others:
        other.close()
    assert "was lost" not in caplog.text


def test_events_outlast_restarts_while_the_broker_is_away_in_order(stage, uplink, broker):
    with watching(broker) as home:
        uplink.is_open = False
        uplink.drop()
        stage.sound()
        stage.play((50, 50))
        restart(stage)
        stage.play((50, 50))
        restart(stage, meanwhile=lambda: (stage.play(), stage.sound()))  # stored, and then a crash
        stage.play()
        uplink.is_open = True
        wait_until(lambda: len(home.events()) == 6 and not len(stage.publisher.outbox))
        assert sorted(home.events(), key=lambda event: event[0]) == [
            (number, event) for number in (1, 2, 3) for event in ("opened", "closed")
        ]


def test_home_assistant_hears_of_deafness_only_when_it_lasts(stage, broker):
    with watching(broker) as home:
        stage.play(heard=False)
        wait_until(lambda: (home.state("Trouble"), home.state("Gateways up")) == ("OK", "0"))
        for heard, state in (False, "No gateway"), (True, "OK"):
            for _ in range(120):
                stage.play(heard=heard, commit=False)
            wait_until(lambda state=state: home.state("Trouble") == state)
        wait_until(lambda: len(home.on(f"{TOPIC}/trouble")) == 2)
        kinds = [json.loads(text)["kind"] for text in home.on(f"{TOPIC}/trouble")]
        assert kinds == ["trouble", "mended"]
