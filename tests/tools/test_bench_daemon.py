"""The daemon's benchmarks, scaled down. Times are theirs to report, and are not asserted."""

from earbit_tools.benchmarks import daemon, daemon_health, daemon_months


def values(rows):
    return {row["work"]: row["value"] for row in rows}


def test_fixes_keep_coming_past_a_hung_webhook_a_dead_broker_and_noise():
    figures = values(daemon.latency_under_faults(144, rounds=30, round_s=0.2))
    assert figures["noise read, MB"] > 10 and figures["peak MB with them"] < 512


def test_a_quiet_site_is_small_on_the_disk_and_can_be_queried():
    figures = values(daemon_months.store(rounds=1200, copies=4, repeats=1))
    # The empty tables weigh more in twenty minutes than in a day.
    assert figures["100 quiet motes: MB a day"] < 16 and len(figures) == 5


def test_memory_is_reported_as_the_rounds_pass():
    figures = values(daemon_months.memory(rounds=1000))
    assert figures["1000 rounds: incidents"] == 1 and figures["resident MB after 1000 rounds"] > 0


def test_stuck_motes_are_flagged_and_then_cost_little():
    """They fire at a modest level, so the verdict takes its full ten minutes."""
    rows = daemon_health.measure(motes=100, sources=10, faults=("stuck",), wait_rounds=720)
    assert [row["work"] for row in rows if not row["met"]] == []
