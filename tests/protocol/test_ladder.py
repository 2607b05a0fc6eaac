import random

from earbit_protocol.ladder import ladder_offset_db, next_step, recover_steps


def climb(levels_db, mote=3):
    """The (step, bit) of each round, for sound this far above the threshold, and the history."""
    step = history = 0
    rounds = []
    for number, level_db in enumerate(levels_db):
        bit = int(level_db > ladder_offset_db(step))
        rounds.append((step, bit))
        history = history << 1 | bit
        step = next_step(step, history, mote, number)
    return rounds, history


def test_a_loud_source_is_bracketed_within_ten_rounds():
    for level_db in range(13, 54):
        rounds, _ = climb([level_db] * 10)
        fired = max(ladder_offset_db(step) for step, bit in rounds if bit)
        quiet = min(ladder_offset_db(step) for step, bit in rounds if not bit)
        assert fired < level_db <= quiet == fired + 6


def test_an_ordinary_source_still_fires_nine_rounds_in_ten():
    rounds, _ = climb([7] * 200)
    assert sum(bit for _, bit in rounds) > 180


def test_full_hearing_returns_two_rounds_after_a_source_stops():
    rounds, _ = climb([70] * 20 + [-5] * 3)
    assert [step for step, _ in rounds[-3:]] == [10, 9, 0]


def test_steps_are_recovered_from_a_history():
    rng = random.Random(1)
    recovered = 0
    for mote in range(200):
        levels = [level for _ in range(12) for level in [rng.uniform(-20, 50)] * rng.randint(5, 9)]
        rounds, history = climb(levels, mote)
        steps = recover_steps(history & 2**40 - 1, 40, mote, len(levels) - 1)
        for step, (true_step, _) in zip(steps, reversed(rounds), strict=False):
            assert step in (None, true_step)
            recovered += bool(step)
    assert recovered > 1000
