"""Keys on the air, with the shipped firmware."""

import pytest

from earbit.site import Site
from earbit_hil import sounds
from earbit_hil.deployment import Deployment, grid_site
from earbit_hil.station import VirtualStation


def titles(station):
    return [trouble.title for trouble in station.updates[-1].troubles] if station.updates else []


@pytest.mark.parametrize("model", ["esp32", "dk"])
def test_a_board_with_a_later_key_is_noticed_after_a_restore(world, cli, tmp_path, model):
    site = grid_site(tmp_path, 1)
    backup = (tmp_path / "motes.json").read_text()
    deployment = Deployment(world, site.change_motes(lambda roster: roster.replaced("m1")), model)
    with VirtualStation(deployment) as station:
        station.run_until_all_decide()
        station.stop()
        (tmp_path / "motes.json").write_text(backup)
        station.start()
        world.run_until(lambda: "Board #2 is not in motes.json" in titles(station), 60)
        cli("mote", "adopt", tmp_path, "m1", 2)
        cli("mote", "confirm", tmp_path)
        station.reload()
        station.run_until_all_decide()
    assert Site.open(tmp_path).warnings == []


def test_a_clone_is_flagged_and_a_mote_that_keeps_rebooting_is_not(world, tmp_path):
    site = grid_site(tmp_path, 1, settings={"motes": {"heartbeat_rounds": 4}})
    world.sound.set_background(sounds.breeze())
    deployment = Deployment(world, site, gateways=[(5, 0), (0, 5)])
    mote = deployment.motes["m1"]
    with VirtualStation(deployment) as station:
        for seconds in 9, 6.3, 7.6, 12:
            world.run(seconds)
            mote.power_off()
            mote.power_on()
        station.run_until_all_decide()
        assert station.base.counters["frames_duplicate"] and not Site.open(tmp_path).warnings
        world.add_board("esp32", mote.flash.files(), (30, 0))
        world.run_until(lambda: "Mote m1 has a clone" in titles(station), 40)
