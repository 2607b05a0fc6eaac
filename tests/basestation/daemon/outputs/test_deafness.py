"""A site at its default settings loses gateways and motes, in virtual time."""

import numpy as np
import pytest

from earbit.daemon.listener import Occasion
from earbit.daemon.outputs import metrics, upkeep
from earbit.daemon.outputs.alerts import Alerts
from earbit.model.fleet import MoteState
from earbit.network import gateway_roll
from earbit_hil.synthetic.field import SimulatedMotes, VirtualSite, make_site

PROMISED_S = 300


class Post:
    """An engine and its alerts. No sender is started, so they stay in the outbox."""

    def __init__(self, folder, gateways=1, cut=()):
        alerts = {"webhooks": ["http://127.0.0.1:1/"], "sign_of_life": ""}
        self.site = make_site(folder / "site", 12, alerts=alerts)
        self.motes = SimulatedMotes(self.site, gateways)
        self.field = VirtualSite(self.site, self.motes)
        self.field.cut |= set(cut)
        self.alerts = Alerts(self.site, Occasion())
        self.blamed = set()
        self._told = 0

    def run(self, seconds):
        """The titles of the new alerts."""
        for update in self.field.run(seconds):
            self.alerts.update(update)
            self.last = update
            self.blamed |= {mote.id for mote in update.fleet.motes() if mote.state == "overdue"}
        self.sent = self.alerts.outbox.waiting_for(self.alerts.senders[0].channel.identity)
        new, self._told = self.sent[self._told :], len(self.sent)
        return [alert["title"].removeprefix("site: ") for alert in new]

    def restart(self, after_s=5):
        self.alerts.outbox.close()
        self.field.base.close()
        self.field.now += after_s
        self.field.start()
        self.alerts = Alerts(self.site, Occasion())


@pytest.fixture
def post_with(tmp_path):
    made = []

    def make(*arguments, **options):
        made.append(Post(tmp_path, *arguments, **options))
        return made[0]

    yield make
    made[0].field.base.close()


def test_a_lost_gateway_is_told_once_blames_no_mote_and_is_told_back(post_with, cli):
    post = post_with()
    assert post.run(60) == []
    post.field.cut.add("link0")
    assert post.run(PROMISED_S) == ["no gateway"]
    assert "link0" in post.sent[0]["text"] and post.sent[0]["deaf"]
    assert upkeep.to_visit(post.last.fleet, 3.4) == []
    scraped = metrics.exposition(post.last, None).decode()
    assert "earbit_deaf 1.0" in scraped and 'earbit_trouble{title="No gateway"} 1.0' in scraped
    post.restart()
    assert post.run(PROMISED_S) == []
    post.field.base.flush()
    assert "12 unreached" in cli("status", post.site.path).stderr
    post.restart()
    post.field.cut.clear()
    assert post.run(PROMISED_S) == ["back to normal"]
    assert "12 of 12 motes" in post.sent[-1]["text"]
    assert "earbit_deaf 0.0" in metrics.exposition(post.last, None).decode()
    assert post.blamed == set()


def test_restarts_and_a_short_outage_are_no_news(post_with):
    post = post_with()
    for _ in range(6):
        assert post.run(45) == []
        post.restart(after_s=600)
    post.field.cut.add("link0")
    assert post.run(70) == []
    post.field.cut.clear()
    assert post.run(PROMISED_S) == []
    assert np.median(post.last.fleet.rows["loss"]) == 0, "the motes' links lost nothing"


def test_a_daemon_that_keeps_restarting_still_tells(post_with):
    post = post_with(cut=["link0"])
    told = []
    for _ in range(3):
        told += post.run(90)
        post.restart()
    assert told == ["no gateway"]


def test_motes_that_never_come_are_told(post_with):
    post = post_with()
    post.motes.field.dead[:] = True
    assert post.run(PROMISED_S) == ["no mote is listening"]


def test_a_named_port_that_never_answers_is_told_until_it_is_no_longer_named(post_with):
    post = post_with()
    post.field.base.roll.named = ["link0", "/dev/serial/by-id/far"]
    assert post.run(PROMISED_S) == ["gateway lost"]
    assert "/dev/serial/by-id/far" in post.sent[0]["text"]
    post.field.base.roll.named = ["link0"]
    assert post.run(PROMISED_S) == ["back to normal"]


@pytest.mark.parametrize("over_a_restart", [False, True])
def test_one_of_several_gateways_excuses_only_its_own_motes(post_with, over_a_restart):
    post = post_with(gateways=3)
    post.run(40)
    post.motes.field.dead[2] = True
    post.run(80)
    post.field.cut.add("link2")
    if over_a_restart:
        post.restart(after_s=3600)
    assert post.run(PROMISED_S) == ["gateway lost"]
    post.motes.field.dead[1] = True
    assert post.run(60) == []
    unreached = post.last.fleet.rows["state"] == MoteState.UNREACHED
    assert np.flatnonzero(unreached).tolist() == [5, 8, 11]
    assert post.blamed == {"m1", "m2"}
    post.field.cut |= {"link0", "link1"}
    assert post.run(PROMISED_S) == ["no gateway"]
    post.field.cut.clear()
    post.motes.field.dead[5] = True
    assert post.run(PROMISED_S) == ["back to normal"]
    assert upkeep.to_visit(post.last.fleet, 3.4) == ["m1", "m2", "m5"]


def test_motes_that_die_are_told_once_they_are_too_few(post_with):
    post = post_with()
    post.run(40)
    post.motes.field.dead[:5] = True
    assert post.run(PROMISED_S) == []
    post.motes.field.dead[:8] = True
    assert post.run(PROMISED_S) == ["too few motes"]
    assert len(upkeep.to_visit(post.last.fleet, 3.4)) == 8
    post.motes.field.dead[:] = False
    assert post.run(PROMISED_S) == ["back to normal"]


def test_a_gateway_that_answers_but_hears_nothing_is_the_suspect(post_with):
    post = post_with()
    post.run(40)
    post.motes.loss = 1.0
    assert post.run(PROMISED_S) == ["no mote is listening"]
    assert "antenna of the gateway on link0" in post.sent[0]["text"]
    assert post.blamed == set()


def test_a_gateway_that_seldom_hears_anything_excuses_no_dead_mote(post_with):
    post = post_with(gateways=2)
    post.motes.gateways.pop()
    speak = post.motes.speak
    post.motes.speak = lambda number: [*speak(number), [b"noise"] * (number % 60 == 0)]
    post.run(40)
    for mote in range(3):
        post.motes.field.dead[mote] = True
        assert post.run(100) == []
    assert upkeep.to_visit(post.last.fleet, 3.4) == ["m0", "m1", "m2"]


def test_a_new_board_takes_the_place_of_a_lost_gateway(post_with):
    post = post_with()
    post.run(40)
    post.motes.gateways[0] = post.field.links["link9"] = SimulatedMotes(post.site, 2).gateways[1]
    del post.field.links["link0"]
    post.restart()
    assert post.run(PROMISED_S) == [] and post.last.troubles == ()


def test_a_gateway_that_no_mote_misses_is_forgotten_in_time(post_with, monkeypatch):
    monkeypatch.setattr(gateway_roll, "_RETIRED_S", PROMISED_S)
    post = post_with(gateways=2)
    post.motes.gateways.pop()  # so the first hears every mote
    post.motes.speak = lambda number, speak=post.motes.speak: [*speak(number), []]
    post.run(40)
    post.field.cut.add("link1")
    assert post.run(PROMISED_S) == ["gateway lost"]
    assert post.run(PROMISED_S) == ["back to normal"]
