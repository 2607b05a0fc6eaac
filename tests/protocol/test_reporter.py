"""What the firmware's reporter puts on the wire."""

from earbit_firmware.mote.reporter import Reporter
from earbit_protocol import records
from earbit_protocol.auth import Key


def levels_told(bits):
    """For each report, the rounds whose details it holds. A round's level is its number."""
    reporter, told = Reporter(Key(bytes(32)), 1), []
    for number, bit in enumerate(bits):
        details = records.pack_details(number / records.LEVEL_STEPS_PER_DB, 0, records.SOUND_OTHER)
        if report := reporter.record(number, bit, details):
            told.append(list(records.read_report(report)[2][:: records.DETAILS_BYTES]))
    return told


def test_a_report_repeats_the_fired_round_before_except_in_a_lasting_sound():
    assert levels_told([1, 1, 1, 1, 0, 1]) == [[0], [1, 0], [2], [3], [5, 3]]


def test_it_repeats_no_round_that_its_history_does_not_hold():
    assert levels_told([1, *[0] * 14, 1, *[0] * 15, 1]) == [[0], [15, 0], [31]]


def test_a_change_to_or_from_having_no_bit_is_reported_without_details():
    assert levels_told([None, 0, 0, 1, None, None]) == [[], [3], []]
