import json
import math

import numpy as np
import pytest
import shapely
from pyogrio import raw as gdal

from earbit.files.positions import read_positions
from earbit.model.frame import Frame
from earbit_tools.studies.tract import Tract

PLOT = np.array([(0, 0), (420, 30), (460, 180), (250, 170), (230, 380), (60, 420), (-30, 200)])
# South of the equator and across the 180th meridian.
FRAME = Frame.around([-16.8], [179.998])
SOUND = ("--source-db", 100, "--background-db", 40, "--exponent", 2.7)


@pytest.fixture
def plan(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lat, lon = FRAME.to_latlon(*PLOT.T)
    ring = np.column_stack([lon, lat])[[*range(len(PLOT)), 0]].tolist()
    (tmp_path / "plot.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return lambda *arguments: cli("plan", *SOUND, "--format", "jsonl", *arguments)


def figures(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_plot_gets_waypoints_and_a_forecast_that_a_study_confirms(plan, cli, tmp_path):
    found = figures(plan("plot.geojson", "--motes", 30, "--runs", 250, "--short"))
    assert found["area_ha"] == pytest.approx(12.465, abs=0.01)
    assert found["rms_m"] <= found["grid_rms_m"]
    assert found["rms_m"] < found["random_rms_m"]
    assert found["longest_link_m"] <= found["radio_reach_m"]
    waypoints = read_positions(tmp_path / "plan" / "waypoints.gpx")
    assert Tract(PLOT).contains(waypoints.in_frame(FRAME, "")).tolist() == [True] * 30
    assert (tmp_path / "plan" / "plan.png").stat().st_size > 50_000

    study = figures(
        cli("study", "plan/study.toml", "--runs", 250, "--jobs", 1, "--format", "jsonl")
    )
    assert found["rms_m"] == pytest.approx(study["rms_m"], rel=0.25)
    assert cli("init", "site", "--positions", "plan/motes.csv").exit_code == 0


@pytest.mark.parametrize("driver", ["GeoJSON", "KML"])
def test_no_mote_is_planned_in_a_lake(plan, tmp_path, driver):
    lakes = [shapely.box(40, 60, 200, 160), shapely.box(60, 220, 180, 320, ccw=False)]
    land = shapely.Polygon(PLOT, [lake.exterior for lake in lakes])
    frame = Frame.around([-3.0], [37.0])
    drawn = shapely.transform(land, lambda xy: np.column_stack(frame.to_latlon(*xy.T)[::-1]))
    path, shapes = tmp_path / f"lakes.{driver}", np.array([drawn.wkb], dtype=object)
    gdal.write(path, shapes, [], [], driver=driver, geometry_type="Polygon", crs="EPSG:4326")
    found = figures(plan(path, "--motes", 12, "--runs", 30, "--short"))
    assert found["area_ha"] == pytest.approx(land.area / 1e4, abs=0.01)
    motes = read_positions(tmp_path / "plan" / "motes.csv").in_frame(frame, "")
    assert shapely.contains_xy(land, *motes.T).all()


def test_a_post_in_degrees_gets_the_one_gateway_and_relays_are_among_the_motes(plan, cli, tmp_path):
    lat, lon = FRAME.to_latlon(200, -700)
    radio = ["--ground", "forest", "--board", "xiao-lora", f"--post={lat},{lon}"]
    found = figures(plan("plot.geojson", "--motes", 6, "--runs", 30, "--short", *radio))
    assert (found["gateways"], found["chip"]) == (1, "nrf52840") and found["relays"] >= 2
    files = ["--positions", "plan/motes.csv", "--gateways", "plan/gateways.csv"]
    assert cli("init", "site", *files, "--board", "xiao-lora", "--region", "EU868").exit_code == 0
    assert len(read_positions(tmp_path / "plan" / "motes.csv").ids) == 6 + found["relays"]
    (gateway,) = read_positions(tmp_path / "plan" / "gateways.gpx").in_frame(FRAME, "")
    assert math.dist(gateway, (200, -700)) < 1


def test_the_next_mote_goes_into_the_gap(plan, tmp_path):
    spots = [(x, y) for x in range(25, 300, 50) for y in range(25, 300, 50) if x < 150 or y < 150]
    rows = [f"$_{index},{x},{y}" for index, (x, y) in enumerate(spots)]
    (tmp_path / "motes.csv").write_text("\n".join(["id,x,y", *rows]))
    result = plan("--size", 300, "--positions", "motes.csv", "--runs", 100, "--add", 2)
    found = figures(result)
    assert math.dist((found["next_x"], found["next_y"]), (245, 245)) < 70
    assert found["with_next_rms_m"] < found["rms_m"]
    assert len(read_positions(tmp_path / "plan" / "next.csv").ids) == 2
    assert "No GPS waypoints" in result.stderr
    assert "would be overwritten" in plan("--positions", "motes.csv", "-o", ".").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--size", 100], "one of --motes"),
        (["--motes", 9], "BOUNDARY"),
        (["plot.geojson", "--size", 100, "--motes", 9], "not both"),
        (["--size", "10 ha", "--motes", 9], "like 400x250"),
        (["--size", 100, "--motes", 9, "--corner", "north"], "decimal degrees"),
        (["--size", 100, "--motes", 9, "--corner", "120,10"], "swapped"),
        (["--size", 100, "--motes", 9, "--source-db", 30], "louder than the background"),
        (["--size", 100, "--motes", 9, "--post", "here"], "like 1000,0"),
        (["--size", 100, "--motes", 3, "--runs", 30, "--post", "0,90000"], "too far"),
        (["--size", 100, "--motes", 9, "--board", "lora"], "xiao-lora"),
        (["--size", 100, "--error-m", "nan"], "not a number"),
    ],
)
def test_a_wrong_request_names_its_cause_and_writes_nothing(plan, tmp_path, arguments, cause):
    result = plan(*arguments)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert not (tmp_path / "plan").exists()
