import csv
import json

import pytest

SMALL = """
runs = 12
methods = ["red-s", "centroid"]
[scene]
false_alarm_rate = 0.05
[sweep]
motes = [60, 120]
"""
MINE = """
def mean(positions, bits):
    return positions[bits == 1].mean(axis=0)

def vandal(positions, bits):
    positions[:] = bits[:] = 0

def corner(positions, bits, scene, inset):
    return scene.size_m - inset, inset

def broken(positions, bits):
    return 1 / 0

def chatty(positions, bits):
    return "north"
"""


@pytest.fixture
def study(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)

    def run(text, *options):
        (tmp_path / "s.toml").write_text(text)
        return cli("study", "s.toml", "--format", "jsonl", "--jobs", 1, *options)

    return run


def rows(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_sweep_gives_tidy_rows_a_plot_and_progress(study, tmp_path):
    result = study(SMALL)
    table = rows(result)
    assert [(row["motes"], row["method"]) for row in table] == [
        (motes, method) for motes in (60, 120) for method in ("red-s", "centroid")
    ]
    assert all(row["crb_m2"] < row["mse_m2"] < row["mse_high_m2"] for row in table)
    saved = read_csv(tmp_path / "s-results" / "results.csv")
    assert [float(row["mse_m2"]) for row in saved] == [row["mse_m2"] for row in table]
    assert (tmp_path / "s-results" / "error.png").read_bytes().startswith(b"\x89PNG")
    assert "100%" in result.stderr


def test_another_seed_gives_other_draws_and_keeps_the_earlier_results(study, tmp_path):
    assert rows(study(SMALL)) != rows(study(SMALL, "--seed", 1))
    assert len(list(tmp_path.glob("s-results*/results.csv"))) == 2


def test_plain_functions_see_the_same_draws_as_the_built_in_methods(study, tmp_path):
    text = """
        runs = 10
        methods = ["mine.py:vandal", "mine.py:mean", "centroid",
                   {method = "mine.py:corner", name = "$x^$", inset = 5}]
    """
    vandal, mean, centroid, _ = rows(study(text, "--each-run"))
    assert mean["mse_m2"] == pytest.approx(centroid["mse_m2"])
    assert vandal["no_fix"] == 1
    runs = read_csv(tmp_path / "s-results" / "runs.csv")
    from_middle = (float(runs[0]["true_x"]) - 50) ** 2 + (float(runs[0]["true_y"]) - 50) ** 2
    assert float(runs[0]["squared_error_m2"]) == pytest.approx(from_middle)
    assert (runs[-1]["x"], runs[-1]["y"]) == ("95.0", "5.0")


def test_processes_and_a_dask_cluster_give_the_results_of_one_process(study):
    distributed = pytest.importorskip("distributed")
    text = SMALL.replace('"centroid"', '"mine.py:mean"')
    alone = rows(study(text))
    assert rows(study(text, "--jobs", 2)) == alone
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        assert rows(study(text, "--dask", cluster.scheduler_address)) == alone
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 0


def test_a_fusion_rule_turns_no_fix_into_the_miss_rate(study):
    text = """
        runs = 10
        methods = [{method = "centroid", fusion = "counting", site_false_alarm_rate = 1e-4}]
        [sweep]
        sources = [0, 1]
        snr_db = [35]
    """
    assert [row["no_fix"] for row in rows(study(text))] == [1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("runs = ", "not valid TOML"),
        ("", "is empty"),
        ("version = 2", "newer"),
        ("[scene]\nmote = 5", "did you mean scene.motes"),
        ("[sweep]\nloss = [0, 2]", "loss must be 0 to 1"),
        ("[sweep]\nloss = 0.5", "sweep.loss"),
        ("[scene]\npower = 5\nsnr_db = 5", "not both"),
        ("runs = 100000000", "too many"),
        ("methods = ['svm']", "unknown method 'svm'"),
        ("methods = ['fr', 'fr']", "two methods are called"),
        ("methods = [{method = 'red-s', sigma = -1}]", "sigma must be"),
        ("methods = [{method = 'red-s', sgima = 1}]", "did you mean sigma"),
        ("methods = ['absent.py:f']", "absent.py"),
        ("methods = ['mine.py:absent']", "no attribute 'absent'"),
        ("methods = ['mine.py:broken']", "line 12: ZeroDivisionError"),
        ("methods = ['mine.py:chatty']", "must return (x, y)"),
    ],
)
def test_a_wrong_scenario_names_its_cause(study, text, cause):
    result = study(text)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_an_unknown_study_lists_the_built_in_ones(cli):
    assert "a built-in study: alerts, network, paper" in cli("study", "papr").stderr
