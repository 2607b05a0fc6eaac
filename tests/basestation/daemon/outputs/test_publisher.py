# ruff: noqa: F811
import json
import logging
import re
from contextlib import contextmanager

import jinja2
import pytest

from earbit.daemon import mqtt
from earbit.daemon.audience import open_outputs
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


class HomeAssistant:
    """Finds entities and works out their states as the MQTT integration's manual says."""

    def __init__(self, broker):
        self.messages = []
        self.connection = mqtt.Connection(mqtt.Address.parse(broker.url))
        self.connection.subscribe("#", lambda topic, text: self.messages.append((topic, text)))

    def on(self, topic):
        return [text.decode() for name, text in list(self.messages) if name == topic]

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
        assert len({config["unique_id"] for config in home.entities().values()}) == 6
        stage.play(heard=False)
        wait_until(lambda: home.state("Incident") == "OFF" and home.state("Problem") == "ON")
        stage.publisher.close()
        wait_until(lambda: home.state("Incident") == "unavailable")


def test_an_ignored_incident_gives_fixes_but_no_event(stage, broker):
    with watching(broker) as home:
        stage.sound((5, 5), rounds=2)
        stage.sound((50, 50), rounds=2)
        wait_until(lambda: len(home.on(f"{TOPIC}/incident")) == 2)
        events = [json.loads(text) for text in home.on(f"{TOPIC}/incident")]
        assert [(one["id"], one["event"]) for one in events] == [(2, "opened"), (2, "closed")]
        fixes = [json.loads(text)["fixes"][0]["x"] for text in home.on(f"{TOPIC}/fix")]
        assert fixes == [5, 5, 50, 50]


def test_an_incident_that_spans_a_restart_is_opened_once(stage, broker):
    with watching(broker) as home:
        stage.play((50, 50))
        wait_until(lambda: home.on(f"{TOPIC}/incident"))
        stage.publisher.close()
        stage.listeners = open_outputs(stage.site, web=False)
        (stage.publisher,) = stage.listeners
        stage.publisher.start()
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
        wait_until(lambda: home.state("Incident") == "ON" and len(home.entities()) == 6)
    assert "was lost" in caplog.text
    assert "hush" not in caplog.text


def test_the_birth_of_home_assistant_brings_discovery_again(stage, broker):
    with watching(broker) as home:
        wait_until(lambda: len(home.entities()) == 6)
        home.messages.clear()
        home.connection.publish("homeassistant/status", "online")
        wait_until(lambda: len(home.entities()) == 6)


def test_a_dead_broker_grows_no_queue_without_bound(stage, broker):
    broker.stop()
    connection = stage.publisher.connection
    wait_until(lambda: not connection.connected.is_set())
    for _ in range(mqtt.MAX_QUEUED_MESSAGES // 2):
        stage.sound(rounds=1, commit=False)
    assert not connection.publish("probe", "", qos=1), "the queue should be full, and refuse more"
