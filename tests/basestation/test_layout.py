import numpy as np
import pytest
from scipy.spatial import ConvexHull, distance_matrix

from earbit.errors import InputError
from earbit.model.layout import MAX_MOTES, Layout

SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10), (5, 5)]


def test_spacing_is_a_grids_pitch_even_when_each_mote_is_doubled():
    grid = np.mgrid[:12, :12].reshape(2, -1).T * 30.0
    assert Layout(grid).spacing == pytest.approx(30, rel=0.05)
    assert Layout(np.vstack([grid, grid])).spacing == Layout(grid).spacing


def test_spacing_of_a_random_field_follows_its_density():
    positions = np.random.default_rng(0).uniform(0, 100, (1000, 2))
    assert Layout(positions).spacing == pytest.approx(100 / 1000**0.5, rel=0.1)


@pytest.mark.parametrize("count", [2, 60, 500])
def test_neighbours_are_the_nearest_others(count):
    positions = np.random.default_rng(count).integers(0, 6, (count, 2))
    indices, distances = Layout(positions).neighbours(4)
    pairs = distance_matrix(positions, positions) + np.diag(np.full(count, np.inf))
    assert np.allclose(distances, np.sort(pairs)[:, : min(4, count - 1)])
    assert np.allclose(np.take_along_axis(pairs, indices, axis=1), distances)


def test_hull_agrees_with_qhull_at_utm_coordinates():
    local = np.random.default_rng(1).normal(0, 50, (300, 2))
    layout = Layout(local + np.array([5e5, 5e6]))
    assert layout.area == pytest.approx(ConvexHull(local).volume)
    assert len(layout.hull.exterior.coords) - 1 == len(ConvexHull(local).vertices)


def test_outside_by_is_signed():
    assert Layout(SQUARE).outside_by([(5, 4), (13, 14), (5, -2)]).tolist() == [-4, 5, 2]


@pytest.mark.parametrize("positions", [[(0, 0)], [(0, 0), (0, 0)], [(0, 0), (-1, 0), (-2, 0)]])
def test_points_and_lines_have_a_spacing_but_no_inside(positions):
    layout = Layout(positions)
    assert layout.spacing > 0
    assert layout.area == 0
    assert layout.outside_by((3, 4)) == 5


@pytest.mark.parametrize(
    ("positions", "cause"),
    [
        ([], "shape"),
        ([(1, 2, 3)], "shape"),
        ([(0, 0), (1, np.nan)], r"positions\[1\]"),
        ([(np.inf, 0)], "finite"),
        ([(1j, 0)], "complex"),
        ([("a", "b")], "numbers"),
        (np.zeros((MAX_MOTES + 1, 2)), "limit"),
    ],
)
def test_bad_positions_are_refused(positions, cause):
    with pytest.raises(InputError, match=cause):
        Layout(positions)
