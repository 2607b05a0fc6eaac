import math

import numpy as np
import pytest

from earbit.errors import InputError
from earbit.physics.ground import FOREST
from earbit.scene import distances
from earbit_protocol.radios import BLE_RADIO, ESPNOW_RADIO, LORA_RADIO, LoraProfile
from earbit_tools.plan import planner
from earbit_tools.plan.confusion import Confusion
from earbit_tools.plan.forecast import firing_share
from earbit_tools.plan.placement import spread_evenly, walking_order
from earbit_tools.plan.planner import Planner
from earbit_tools.plan.radio import RadioPlanner, hop_counts, place_gateways
from earbit_tools.plan.sound import PlannedSound
from earbit_tools.plan.supply import Supply
from earbit_tools.studies.tract import Tract

SQUARE = Tract([(0, 0), (200, 0), (200, 200), (0, 200)])
SHOT = PlannedSound(82, 40, lasting=False)


def test_half_of_the_rounds_fire_at_the_hearing_range():
    share = firing_share(np.zeros((1, 2)), SHOT, np.array([(SHOT.range_m, 0)]))
    assert share == pytest.approx([0.5], abs=1e-3)


def test_four_motes_spread_to_the_middles_of_the_quarters():
    positions = spread_evenly(SQUARE, 4, np.random.default_rng(0))
    assert distances(positions, [(50, 50), (50, 150), (150, 50), (150, 150)]).min(axis=0).max() < 5


def test_the_gradient_agrees_with_finite_differences():
    positions = SQUARE.sample(np.random.default_rng(0), 12)

    def assess(at):
        return Confusion(SQUARE, SHOT, np.random.default_rng(1)).assess(at)

    gradient = assess(positions)[1]
    step = gradient / np.abs(gradient).max()
    change = assess(positions + step)[0] - assess(positions - step)[0]
    assert change == pytest.approx(2 * np.sum(gradient * step), rel=0.1)


def test_a_wanted_error_is_met_with_few_motes_or_refused(monkeypatch):
    monkeypatch.setattr(planner, "_REFINED_UP_TO_MOTES", 0)
    monkeypatch.setattr(planner, "MAX_MOTES", 80)
    search = Planner(SQUARE, SHOT, runs=120)
    positions, forecast, _ = search.propose_for(28)
    assert forecast.rms_m[0] <= 28 < search.rms_m(SQUARE.grid(len(positions) // 2))
    with pytest.raises(InputError, match="out of reach: 80 motes"):
        search.propose_for(1)


def test_waypoints_come_in_an_order_that_is_short_to_walk():
    grid = np.random.default_rng(0).permutation(SQUARE.grid(100))
    path = walking_order(grid)
    assert sorted(path.tolist()) == sorted(grid.tolist())
    pitch = np.sort(distances(grid, grid[0])[:, 0])[1]
    assert np.hypot(*np.diff(path, axis=0).T).sum() < 1.1 * 99 * pitch


@pytest.mark.parametrize(("reach", "needed"), [(500, 1), (110, 2), (68, 4), (5, 25)])
def test_the_fewest_gateways_reach_every_mote(reach, needed):
    motes = np.array([(x, y) for x in range(20, 200, 40) for y in range(20, 200, 40)], dtype=float)
    gateways = place_gateways(SQUARE, motes, reach)
    assert distances(motes, gateways).min(axis=1).max() <= reach
    assert len(gateways) == needed


def block(width, height):
    return Tract([(0, 0), (width, 0), (width, height), (0, height)])


@pytest.mark.parametrize(
    ("radio", "size", "motes", "gateways"),
    [
        (LORA_RADIO, (2000, 1500), 60, 1),
        (ESPNOW_RADIO, (400, 250), 40, 1),
        (LORA_RADIO, (4000, 3000), 250, 4),
    ],
)
def test_relays_let_few_gateways_serve_a_forest(radio, size, motes, gateways):
    tract = block(*size)
    positions = spread_evenly(tract, motes, np.random.default_rng(0))
    network = RadioPlanner(radio, FOREST).plan(tract, positions)
    assert len(network.gateways) == gateways and 1 < network.hops <= 8
    assert len(network.relays) <= motes // 10


def test_a_region_with_little_airtime_gets_small_trees():
    planner = RadioPlanner(LoraProfile("IN865"), FOREST)
    assert len(planner.plan(SQUARE, SQUARE.grid(25)).gateways) == 4


def test_relays_bridge_the_gap_to_a_far_post_unless_the_radio_has_none():
    motes, post = SQUARE.grid(9), np.array([(100.0, -1200.0)])
    network = RadioPlanner(LORA_RADIO, FOREST).plan(SQUARE, motes, post)
    assert network.gateways.tolist() == post.tolist() and 3 <= len(network.relays) <= 9
    places = np.vstack([post, motes, network.relays])
    assert np.isfinite(hop_counts(distances(places, places) <= network.reach_m, 1)).all()
    network = RadioPlanner(BLE_RADIO, FOREST).plan(SQUARE, motes)
    assert len(network.gateways) > 1 and (len(network.relays), network.hops) == (0, 1)


def test_the_supply_covers_the_current_for_the_period():
    needs = Supply("esp32", days=10, sun_hours=3, board_ma=5).needs(0.01)
    assert needs["current_ma"] > 30 + 2.2 + 5
    assert needs["battery_mah"] == pytest.approx(needs["current_ma"] * 240 / 0.8, rel=0.01)
    harvested_wh = needs["solar_panel_w"] * 3 * 0.5
    assert math.isclose(harvested_wh, needs["current_ma"] / 1000 * 3.7 * 24, rel_tol=0.01)
