"""The threshold ladder, which keeps a source that fires every mote locatable.

A mote that keeps firing raises its threshold until it stops. The step follows from the mote's
earlier bits alone, so a round still carries one decision bit.
"""

TOP_STEP = 10
_PROBE_ROUNDS = 16


def ladder_offset_db(step: int) -> int:
    """0, 12, 18, 24, ... The first step is tall so that ordinary sources stay below it."""
    return 6 * (step + 1) if step else 0


def next_step(step: int, history: int, mote: int, round_number: int) -> int:
    """The step for the round after `round_number`, whose bit is the lowest of `history`.

    A round without a bit counts as quiet.
    """
    last_two = history & 0b11
    if step:
        if last_two & 1:
            return min(step + 1, TOP_STEP)
        return step - 1 if last_two else 0
    # A failed try costs a fired round, so after the first, tries are rare.
    run_began = history & 0b1111 == 0b0011
    probe_due = (round_number + mote) % _PROBE_ROUNDS == 0
    return 1 if last_two == 0b11 and (run_began or probe_due) else 0


def recover_steps(history: int, rounds: int, mote: int, round_number: int) -> list[int | None]:
    """The steps of the last `rounds` rounds, newest first, as far as a history shows them.

    Two quiet rounds always end at step 0, so every step after the first such pair is known.
    """
    steps: list[int | None] = [None] * rounds
    for age in range(rounds - 2, 0, -1):
        step = steps[age]
        if history >> age & 0b11 == 0:
            steps[age - 1] = 0
        elif step is not None:
            steps[age - 1] = next_step(step, history >> age, mote, round_number - age)
    return steps
