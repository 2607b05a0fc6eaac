import json

import numpy as np
import pandas as pd
import pytest

from earbit_tools.studies import sensgru
from earbit_tools.studies.bench import Bench


@pytest.fixture
def table():
    """Three motes: all warm up at time 80, and one has a humidity fault at time 90."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame([(t, m) for t in range(100) for m in "abc"], columns=["time", "mote"])
    frame["warmth"] = rng.normal(20, 0.1, 300) + 5 * (frame.time == 80)
    frame["damp"] = rng.normal(50, 1, 300) + 30 * ((frame.time == 90) & (frame.mote == "b"))
    return frame


@pytest.fixture
def anomalies(cli, tmp_path):
    def run(frame, *arguments):
        frame.to_csv(tmp_path / "t.csv", index=False)
        result = cli(
            "anomalies",
            tmp_path / "t.csv",
            "--attributes",
            "warmth,damp",
            "--format",
            "jsonl",
            *arguments,
        )
        if result.exit_code:
            return result.stderr
        found = pd.DataFrame(map(json.loads, result.stdout.splitlines()), frame.index)
        alarms = found[found.state.isin(["outlier", "event"]) | found.state.isna()].fillna("-")
        return {(frame.time[i], frame.mote[i]): (r.state, *r.moved) for i, r in alarms.iterrows()}

    return run


EXPECTED = {(80, mote): ("event", "warmth") for mote in "abc"} | {(90, "b"): ("outlier", "damp")}


@pytest.mark.parametrize(
    "arguments",
    [
        ["--mote-column", "mote"],
        ["--mote-column", "mote", "--method", "sta"],
        ["--array-column", "mote"],
    ],
)
def test_events_and_faults_name_what_moved(anomalies, table, arguments):
    assert anomalies(table, *arguments) == EXPECTED


def test_the_order_of_rows_does_not_matter(anomalies, table, tmp_path):
    by_mote = table.sort_values(["mote", "time"])
    assert anomalies(by_mote, "--mote-column", "mote", "--plot", tmp_path / "p.svg") == EXPECTED
    assert (tmp_path / "p.svg").stat().st_size
    table["when"] = pd.to_datetime(table.time, unit="m")
    shuffled = table.drop(index=5).sample(frac=1, random_state=0)
    for column in ("time", "when"):
        assert anomalies(shuffled, "--mote-column", "mote", "--time-column", column) == EXPECTED


def test_only_neighbours_confirm(anomalies, table):
    table["room"] = table.mote == "a"
    found = anomalies(table, "--mote-column", "mote", "--group-column", "room")
    assert [found[80, mote][0] for mote in "abc"] == ["outlier", "event", "event"]
    found = anomalies(table, "--mote-column", "mote", "--method", "sensgru")
    assert {state for state, *_ in found.values()} == {"outlier"}


def test_an_empty_cell_and_a_least_change(anomalies, table):
    table.loc[210, "damp"] = None
    found = anomalies(table, "--mote-column", "mote", "--min-change", "10,0")
    assert found == {(70, "a"): ("-",), (90, "b"): ("outlier", "damp")}


def test_bad_input_is_named(anomalies, table):
    assert "row 3: this sensor already" in anomalies(table, "--time-column", "time")
    assert "needs 2 numbers" in anomalies(table, "--min-change", "1")
    assert "no column is headed 'node'" in anomalies(table, "--mote-column", "node")
    assert "row 2: 'wet' under 'damp'" in anomalies(table.assign(damp="wet"))


def test_the_sensgru_study_at_a_small_size(monkeypatch, tmp_path):
    sizes = {"ATTRIBUTE_COUNTS": [5], "READINGS": 250, "WINDOW": 100, "EVENTS": 10}
    for name, value in (sizes | {"SPACINGS": [0.7, 1, 1.4, 2, 2.8, 4]}).items():
        monkeypatch.setattr(sensgru, name, value)
    st, sta, grouped, *_, worst, _, paper = sensgru.run(Bench(tmp_path))
    for row in (st, sta, grouped):
        assert row["detection"] > 0.95
        assert row["false_positives"] < 0.01
    assert 10 * grouped["messages"] < st["messages"] < sta["messages"]
    # With a sharp range, the fourth nearest of seven sensors is root 2 spacings away, against 1/2.
    assert worst["spacing_ratio"] == pytest.approx(2 * 2**0.5, rel=0.15)
    assert (paper["spacing_ratio"], paper["fewer_nodes"]) == (2.36, 0.75)
    assert len(list(tmp_path.glob("*.png"))) == 2


BY_TIME = "--mote-column", "mote", "--time-column", "when"


def moments(table, start="2026-03-12 20:00"):
    return pd.Timestamp(start) + pd.to_timedelta(10 * table.time, unit="m")


@pytest.mark.parametrize(("apart_s", "lost"), [(2, [6, 100]), (200, [])])
def test_motes_that_log_in_turn_confirm_each_other(anomalies, table, apart_s, lost):
    late_s = table.mote.map("abc".index) * apart_s + np.random.default_rng(0).integers(0, 2, 300)
    table["when"] = moments(table) + pd.to_timedelta(late_s, unit="s")
    assert anomalies(table.drop(index=lost), *BY_TIME) == EXPECTED


@pytest.mark.parametrize(
    "form",
    [
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
    ],
)
@pytest.mark.parametrize("start", ["2026-03-12 20:00", "2026-03-01 20:00"])
def test_dates_as_loggers_write_them(anomalies, table, form, start):
    table["when"] = moments(table, start).dt.strftime(form)
    assert anomalies(table.sample(frac=1, random_state=0), *BY_TIME) == EXPECTED


def test_dates_whose_order_is_in_doubt_are_asked_about(anomalies, table):
    table["when"] = [f"{t % 10 + 1}/{t // 10 + 1}/2026" for t in table.time]
    assert "the day or the month first" in anomalies(table, *BY_TIME)


@pytest.mark.parametrize("drift_s", [0, 1])
def test_the_hour_that_clocks_repeat_is_named(anomalies, table, drift_s):
    utc = moments(table, "2026-10-24 20:00Z") + pd.to_timedelta(table.time * drift_s, unit="s")
    table["when"] = utc.dt.tz_convert("Europe/Berlin")
    assert anomalies(table, *BY_TIME) == EXPECTED
    table["when"] = table.when.dt.tz_localize(None)
    message = anomalies(table, *BY_TIME)
    assert "'2026-10-25 02:00:" in message
    assert "the clocks go back" in message
