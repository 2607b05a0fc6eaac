import json
from dataclasses import replace

import numpy as np
import pytest

from earbit import Locator
from earbit.calibration import calibrate, read_calibration, write_calibration
from earbit.errors import InputError
from earbit.scene import Scene

SCENE = Scene(30, power=6000, false_alarm_rate=0.01, gain_sd_db=6)
IDS = [f"m{index}" for index in range(30)]


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    field, sources = SCENE.deploy(rng), rng.uniform(0, 100, (150, 2))
    return field, np.array([field.bits(rng, source) for source in sources]), sources


@pytest.fixture(scope="module")
def fitted(survey):
    field, bits, sources = survey
    return calibrate(field.positions, bits, sources)


@pytest.fixture
def saved(fitted, tmp_path):
    write_calibration(tmp_path / "c.json", fitted[0], IDS)
    return tmp_path / "c.json"


@pytest.fixture
def files(survey, tmp_path):
    field, bits, sources = survey
    tables = {
        "motes.csv": [("id", "x", "y"), *zip(IDS, *field.positions.T, strict=True)],
        "bits.csv": [("round", "mote", "bit")]
        + [(number, IDS[mote], int(bit)) for (number, mote), bit in np.ndenumerate(bits)],
        "truth.csv": [("round", "x", "y"), *zip(range(100), *sources[:100].T, strict=True)],
    }
    for name, rows in tables.items():
        (tmp_path / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return [tmp_path / name for name in tables]


def first_fix(positions, calibration, bits):
    fix = Locator(positions, assume_source=True, calibration=calibration).locate(bits).fixes[0]
    return np.array([fix.x, fix.y])


def test_each_motes_range_is_recovered(survey, fitted):
    true_ranges_m = np.sqrt(survey[0].gains * SCENE.power) / SCENE.threshold
    assert np.median(np.abs(np.log(fitted[0].ranges_m / true_ranges_m))) < 0.1


def test_spots_left_out_are_placed_better_than_without(fitted):
    squared = {name: np.mean(errors**2) for name, errors in fitted[1].errors_m.items()}
    assert squared["calibrated"] < 0.6 * min(squared["uncalibrated"], squared["centroid"])


def test_the_file_follows_ids_and_a_shifted_origin(survey, fitted, saved):
    field, bits, _ = survey
    expected = first_fix(field.positions, fitted[0], bits[0])
    reordered = read_calibration(saved, IDS[::-1])
    found = first_fix(field.positions[::-1] + 500, reordered, bits[0, ::-1])
    assert found - 500 == pytest.approx(expected, abs=0.2)


def test_a_moved_mote_is_treated_as_a_new_one(survey, saved):
    field, bits, _ = survey
    mote = int(bits[0].argmax())
    moved = field.positions + 9 * np.eye(30)[:, [mote]]
    renamed = read_calibration(saved, [*IDS[:mote], "new", *IDS[mote + 1 :]])
    assert first_fix(moved, read_calibration(saved, IDS), bits[0]) == pytest.approx(
        first_fix(moved, renamed, bits[0])
    )


def test_another_sites_calibration_is_refused(survey, fitted, saved):
    with pytest.raises(InputError, match="none of these motes"):
        read_calibration(saved, ["a", "b"])
    with pytest.raises(InputError, match="do not stand where they did"):
        Locator(survey[0].positions[::-1], calibration=fitted[0])
    with pytest.raises(InputError, match="is of 3 motes"):
        Locator(survey[0].positions, calibration=replace(fitted[0], positions=np.zeros((3, 2))))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2, "motes": None}, "from a newer Earbit"),
        ({"format": "other"}, "format"),
        ({"range_m": -1}, "range_m"),
        ({"shade_centres": [[0, 0]] * 999}, "999 values of shade"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(saved, change, cause):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        read_calibration(saved, IDS)


def test_too_few_spots_are_refused(survey):
    field, bits, sources = survey
    with pytest.raises(InputError, match="5 or more spots"):
        calibrate(field.positions, bits, np.tile(sources[0], (150, 1)))


def test_the_command_writes_what_locate_reads(cli, files, survey, tmp_path):
    made = cli("calibrate", *files, "-o", tmp_path / "c.json", "--format", "jsonl")
    assert "from 100 rounds" in made.stderr
    estimates = [json.loads(line)["estimate"] for line in made.stdout.splitlines()]
    assert estimates == ["calibrated", "uncalibrated", "centroid"]

    def squared_error(*options):
        lines = cli("locate", *files[:2], "--assume-source", "--format", "jsonl", *options).stdout
        rounds = [json.loads(line) for line in lines.splitlines()[100:]]
        fixes = [(one["round"], one["fixes"][0]) for one in rounds if one["fixes"]]
        return np.mean([(survey[2][k] - (fix["x"], fix["y"])) ** 2 for k, fix in fixes])

    assert squared_error("--calibration", tmp_path / "c.json") < squared_error()


def test_the_command_keeps_its_inputs_and_names_a_useless_truth(cli, files, tmp_path):
    before = files[2].read_text()
    assert "one of the inputs" in cli("calibrate", *files, "-o", files[2]).stderr
    assert files[2].read_text() == before
    files[2].write_text("round,x,y\n900,1,1\n3,10,10\n3,50,50\n")
    result = cli("calibrate", *files, "-o", tmp_path / "c.json")
    assert result.exit_code != 0 and "truth.csv: none of its rounds" in result.stderr
    assert not (tmp_path / "c.json").exists()


def test_places_that_do_not_match_the_bits_are_refused(survey):
    field, bits, sources = survey
    for wrong in (sources[:, ::-1], np.roll(sources, 1, axis=0)):
        with pytest.raises(InputError, match="not near these places"):
            calibrate(field.positions, bits, wrong)


def test_a_path_is_not_taken_for_a_calibration(survey, saved):
    with pytest.raises(InputError, match="read_calibration"):
        Locator(survey[0].positions, calibration=saved)
