"""Sources that every mote hears, from the microphones to the fix."""

import math

import pytest

from earbit_hil import sounds
from earbit_hil.deployment import Deployment, grid_site
from earbit_hil.field import Source
from earbit_hil.station import VirtualStation
from earbit_hil.world import World

SPACING_M = 60  # 36 motes on 300 m by 300 m


@pytest.fixture
def site(tmp_path):
    with World(seed=1, step_s=1) as world:
        world.sound.set_background(sounds.breeze(), 45)
        deployment = Deployment(world, grid_site(tmp_path, 36, SPACING_M))
        with VirtualStation(deployment) as station:
            station.run_until_all_decide()
            yield world, station


def rounds_since(station, time_s):
    rounds = [update.round for update in station.updates]
    return [each for each in rounds if station.round_start_s(each.number + 1) > time_s]


def test_a_lasting_source_that_saturates_the_site_is_placed_in_ten_rounds(site):
    world, station = site
    truth = (200, 85)
    source = world.sound.add(Source(sounds.engine(), truth, 112, start_s=world.now_s))
    world.run_until(lambda: len(rounds_since(station, source.start_s)) >= 10)
    rounds = rounds_since(station, source.start_s)[:10]
    assert any(each.bits.fired.all() for each in rounds)
    (fix,) = rounds[-1].fixes
    assert math.dist((fix.x, fix.y), truth) < SPACING_M


def test_a_shot_that_straddles_rounds_is_one_incident_in_the_right_place(site):
    world, station = site
    truth = (95, 190)
    start_s = station.round_start_s(station.updates[-1].round.number + 4) + 0.6
    world.sound.add(Source(sounds.shot(), truth, 130, start_s=start_s, loop=False))
    world.run(15)
    fired = [each.bits.fired.sum() for each in rounds_since(station, start_s)]
    assert min(fired[:2]) >= 8
    (incident,) = station.updates[-1].incidents
    assert incident.bang
    assert math.dist((incident.x, incident.y), truth) < SPACING_M
