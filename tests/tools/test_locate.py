import json
import math
import subprocess
import sys

import numpy as np
import pytest

import earbit
from earbit.inference.detection import FUSION_RULES
from earbit.inference.localizers import METHODS
from earbit.model.frame import Frame
from support.files import file as file
from support.files import json_lines

GRID = np.array([(x, y) for x in range(0, 100, 10) for y in range(0, 100, 10)], dtype=float)
SOURCE = (35, 55)
BITS = np.hypot(*(GRID - SOURCE).T) < 22


@pytest.fixture
def positions(file):
    return file("id,x,y\n" + "".join(f"m{i},{x},{y}\n" for i, (x, y) in enumerate(GRID)), "p.csv")


@pytest.fixture
def decisions(file):
    """Round 1 is quiet; rounds 2 to 4 have the source."""
    rows = (f"{r},m{i},{int(bit and r > 1)}\n" for r in range(1, 5) for i, bit in enumerate(BITS))
    return file("round,mote,bit\n" + "".join(rows), "d.csv")


@pytest.fixture
def locate(cli, positions, decisions):
    return lambda *more: json_lines(cli("locate", positions, decisions, "--format", "jsonl", *more))


@pytest.mark.parametrize(
    "choice",
    [
        *(f"--method {name}" for name in METHODS),
        *(f"--fusion {name}" for name in FUSION_RULES),
        "--method red-s --solver cvxopt --edge none",
    ],
)
def test_each_method_and_rule_finds_the_source_and_only_then(locate, choice):
    quiet, loud, *_ = locate(*choice.split())
    assert quiet == {"round": 1, "detected": False, "site_noise": False, "fixes": []}
    (fix,) = loud["fixes"]
    assert np.hypot(fix["x"] - SOURCE[0], fix["y"] - SOURCE[1]) < 8
    assert fix["radius_m"] > 0


def test_the_command_and_the_library_agree(locate):
    record = locate("--method", "red-s", "--sigma", 30, "--c", 0.7, "--region")[1]
    result = earbit.Locator(GRID, "red-s", sigma=30, c=0.7).locate(BITS)
    assert record["fixes"][0]["x"] == pytest.approx(result.fixes[0].x, abs=1e-3)
    assert record["region"] == [f"m{i}" for i in np.flatnonzero(result.region)]


def test_only_tracking_joins_rounds(locate):
    assert "track" not in locate()[1]["fixes"][0]
    assert [record["fixes"][0]["track"] for record in locate("--track")[1:]] == [1, 1, 1]


def test_one_fired_mote_gets_a_fix_only_if_a_source_is_assumed(locate, decisions):
    decisions.write_text("round,mote,bit\n1,m0,1\n1,m1,0\n")
    assert locate("--method", "centroid")[0]["fixes"] == []
    assert locate("--method", "centroid", "--assume-source")[0]["fixes"][0]["x"] == 0


def test_positions_in_degrees_give_fixes_in_degrees(locate, positions):
    frame = Frame.utm(55, south=True)
    lat, lon = frame.to_latlon(*(GRID + np.array([400_000, 6_000_000])).T)
    positions.write_text("id,lat,lon\n" + "".join(f"m{i},{lat[i]},{lon[i]}\n" for i in range(100)))
    fix = locate("--method", "centroid")[1]["fixes"][0]
    assert frame.to_xy(fix["lat"], fix["lon"]) == pytest.approx((400_035, 6_000_055), abs=0.01)


def test_a_bad_row_gives_one_message_and_no_results(cli, positions, decisions):
    decisions.write_text(decisions.read_text() + "5,m0,maybe\n")
    result = cli("locate", positions, decisions)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.splitlines(keepends=True)[-1] == (
        f"Error: {decisions}, row 402: 'maybe' under 'bit' is not 0, 1 or empty\n"
    )


def test_it_reads_a_pipe_and_loads_no_heavy_library(positions, decisions):
    command = [sys.executable, "-X", "importtime", "-m", "earbit_tools", "locate"]
    run = subprocess.run(
        [*command, positions, "/dev/stdin", "--format", "csv"],
        input=decisions.read_text(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(run.stdout.splitlines()) == 5
    imported = {line.split()[-1] for line in run.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"scipy", "pydantic", "pyproj", "cvxopt", "rich", "sqlite3"}


def test_the_centroid_on_powder_has_its_published_error(cli, shared_data):
    folder = shared_data / "powder-rss"
    result = cli(
        *("locate", folder / "sensors.csv", folder / "rounds.csv", "--format", "jsonl"),
        *("--assume-source", "--method", "centroid", "--truth", folder / "truth.csv"),
    )
    assert len(json_lines(result)) == 5006
    assert "4,532 of 5,006" in result.stderr
    assert "median 295.8 m, RMS 459.8 m" in result.stderr


def test_each_shot_has_one_fix_in_its_own_round_even_at_the_end_of_the_file(cli, tmp_path):
    motes = [(f"m{n}", n % 4 * 70, n // 4 * 70) for n in range(16)]
    shots = {100: (80, 75), 5000: (160, 30), 9000: (30, 170)}
    rows = ["round,mote,bit,level_db,onset_s"]
    for number, shot in shots.items():
        for name, *place in motes:
            away = math.dist(place, shot)
            rows.append(f"{number},{name},1,{100 - 20 * math.log10(away)},{0.1 + away / 343}")
    (tmp_path / "bits.csv").write_text("\n".join(rows))
    (tmp_path / "motes.csv").write_text("id,x,y\n" + "\n".join(f"{n},{x},{y}" for n, x, y in motes))
    files = tmp_path / "motes.csv", tmp_path / "bits.csv"
    lines = cli("locate", *files, "--track", "--format", "jsonl").stdout.splitlines()
    for (number, shot), line in zip(shots.items(), map(json.loads, lines), strict=True):
        (fix,) = line["fixes"]
        assert (line["round"], line["detected"], fix["bang"]) == (number, True, True)
        assert math.dist((fix["x"], fix["y"]), shot) < 3
