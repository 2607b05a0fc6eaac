import pytest


def test_the_web_suite_times_rounds_requests_and_a_replay():
    pytest.importorskip("tty")
    from earbit_tools.benchmarks.web import measure

    rows = {row["work"]: row for row in measure(100, incidents=5, rounds=1, heartbeat_rounds=1)}
    assert {"a round's latency, with browsers", "GET /api/live", "a replay"} <= rows.keys()
    assert all(0 < row["median_ms"] <= row["worst_ms"] for row in rows.values())
