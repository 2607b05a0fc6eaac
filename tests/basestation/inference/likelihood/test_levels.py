"""Places from levels, against closed forms and independent solvers."""

import math

import numpy as np
import pytest
from scipy.optimize import least_squares

from earbit import Layout, Locator
from earbit.inference.likelihood.area import Area
from earbit.inference.likelihood.cells import weigh_cells
from earbit.physics.ground import FOREST, OPEN
from support.levels import GRID, RING, ROAD, levels_at


def fix_of(positions, level_db):
    (fix,) = Locator(positions, assume_source=True).locate(level_db >= 0, level_db=level_db).fixes
    return fix


def error(fix, source):
    return math.dist((fix.x, fix.y), source)


@pytest.mark.parametrize("sd", [0.02, 0.3])
def test_cells_integrate_a_gaussian(sd):
    area, peak = Area(Layout(GRID)), np.float32([[0.37], [-0.21]])

    def gaussian(places, _):
        return -0.5 * (np.square(places - peak).sum(axis=0)) / sd**2

    cells = weigh_cells(area, np.float32([[0.5], [0]]), gaussian)
    exact = math.log(2 * math.pi * sd**2) + area.log_prior(peak)[0]
    assert cells.log_evidence == pytest.approx(exact, abs=0.1)
    assert cells.centres @ cells.weights == pytest.approx(peak[:, 0], abs=sd / 5)


def test_exact_levels_agree_with_least_squares():
    level_db = levels_at(GRID, (95, 160))
    best = least_squares(lambda p: levels_at(GRID, p[:2], p[2]) - level_db, (100, 100, 100))
    assert error(fix_of(GRID, level_db), best.x[:2]) < 2


@pytest.mark.parametrize("ground", [OPEN, FOREST], ids=["open", "forest"])
@pytest.mark.parametrize("positions", [GRID, RING, ROAD], ids=["grid", "ring", "road"])
def test_the_radius_holds_inside_and_outside(positions, ground):
    rng, held = np.random.default_rng(1), []
    spread_db = math.hypot(1, ground.sound_path_sd_db, ground.sound_fading_sd_db)
    for _ in range(40):
        source = rng.uniform(positions.min(axis=0) - 100, positions.max(axis=0) + 100)
        level_db = levels_at(positions, source, 120, ground)
        fix = fix_of(positions, level_db + rng.normal(0, spread_db, len(positions)))
        held.append(error(fix, source) <= fix.radius_m)
    assert np.mean(held) >= 0.875


def test_a_source_outside_gets_its_bearing():
    fix = fix_of(GRID, levels_at(GRID, (400, 105)))
    assert fix.outside
    assert fix.bearing_deg == pytest.approx(90, abs=10)
    assert error(fix, (400, 105)) <= fix.radius_m


def test_a_road_keeps_both_its_sides():
    fix = fix_of(ROAD, levels_at(ROAD, (250, 90)))
    assert max(error(fix, (250, 90)), error(fix, (250, -90))) <= fix.radius_m


@pytest.mark.parametrize("fault", ["swapped", "deaf"])
def test_one_wrong_mote_beside_the_source_does_not_veto_it(fault):
    level_db = levels_at(GRID, (80, 75), 100)
    level_db[[5, 15]] = level_db[[15, 5]] if fault == "swapped" else (-1, level_db[15])
    assert error(fix_of(GRID, level_db), (80, 75)) < 25
