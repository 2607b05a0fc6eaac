"""Sources that every mote hears. `earbit bench loud` runs more of these trials."""

from earbit_tools.benchmarks.emulator_loud import SPACING_M, lasting_source, shot


def test_a_lasting_source_that_saturates_the_site_is_placed_in_ten_rounds():
    trial = lasting_source(seed=1)
    assert max(trial.fired) == 36
    assert trial.error_m < SPACING_M


def test_a_shot_that_straddles_rounds_is_one_incident_in_the_right_place():
    trial = shot(seed=1)
    assert min(trial.fired[:2]) >= 4
    assert trial.error_m < SPACING_M
