"""The recent rounds of every mote, which reports fill in and histories repair."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.model.readings import (
    CLOCK_SD_S,
    EXCLUDED,
    FIRED,
    PRESUMED,
    QUIET,
    STATE_MASK,
    UNKNOWN,
    Codes,
    Mask,
    Readings,
)
from earbit_protocol.records import (
    DETAILS_BYTES,
    HISTORY_ROUNDS,
    REPORT,
    REPORT_ROUNDS,
    read_details,
)

# No heartbeat that is on time reaches further back than this.
SETTLING_ROUNDS = HISTORY_ROUNDS + 2
# A bridge may deliver frames as old as its gateway can keep time without the host.
_MEMORY_S = 660
_MAX_CELLS = 16_000_000  # of rounds times motes, which bounds a large site's memory
_OPEN_ROUNDS = 2  # the next round begins before this one's deadline
_AGES = np.arange(HISTORY_ROUNDS)


class History(NamedTuple):
    """Bit i of `fired` is of round `newest - i`. A clear one means quiet for i < `decided`."""

    column: int
    newest: int
    fired: int
    decided: int
    length: int
    """The rounds that it covers."""


class OpenRounds:
    """A ring with a row for each round and a column for each mote."""

    def __init__(self, numbers: NDArray[np.int64], first: int, round_s: float) -> None:
        self.open = first
        """The oldest round that is not closed."""
        self._first = self._unsettled = first
        self._numbers = numbers
        self._round_s = round_s
        wanted = min(int(_MEMORY_S / round_s), _MAX_CELLS // max(len(numbers), 1))
        self._depth = max(wanted, 2 * SETTLING_ROUNDS)
        self._codes = np.full((self._depth, len(numbers)), UNKNOWN, np.uint8)
        self._seen = np.zeros_like(self._codes)  # a bit for each kind of frame
        self._details = np.zeros_like(self._codes, np.int32)  # as on the air; 0 for none
        self._clocks = np.zeros_like(self._codes)  # the class that came with those details
        self._changed = np.zeros(self._depth, bool)
        self._histories: list[History] = []

    @property
    def oldest(self) -> int:
        return max(self._first, self.open + _OPEN_ROUNDS - self._depth)

    @property
    def newest(self) -> int:
        return self.open + _OPEN_ROUNDS - 1

    def is_new(self, kind: int, column: int, number: int) -> bool:
        """Whether this is the first frame of its kind from the mote on that round."""
        cell = number % self._depth, column
        seen = self._seen.item(cell)
        self._seen[cell] = seen | 1 << kind
        return not seen & 1 << kind

    def report(
        self, column: int, number: int, history: int, decided: int, details: bytes, clock: int
    ) -> bool:
        """Enter a report. True if it shows a fired bit that its closed round lacked."""
        cell = number % self._depth, column
        before = self._codes.item(cell)
        state = FIRED if history & 1 else QUIET if decided else UNKNOWN
        self._codes[cell] = before & EXCLUDED | state
        self._changed[cell[0]] = True
        if history >> 1:  # heartbeats confirm the quiet rounds, at less cost
            self._histories.append(History(column, number, history, decided, REPORT_ROUNDS))
        self._enter_details(column, number, history, details, clock)
        return number < self.open and state == FIRED and before & STATE_MASK != FIRED

    def heartbeat(self, column: int, number: int, history: int, decided: int) -> None:
        self._histories.append(History(column, number, history, decided, HISTORY_ROUNDS))

    def repair(self) -> tuple[NDArray[np.int64], int]:
        """Enter the histories. Gives the column of each lost report, and the late fired bits."""
        if not self._histories:
            return np.zeros(0, np.int64), 0
        histories, self._histories = self._histories, []
        columns, newest, bits, decided, length = np.array(histories, np.int64).T[:, :, None]
        numbers = newest - _AGES
        cells = numbers % self._depth * len(self._numbers) + columns
        before = self._codes.take(cells)
        state = before & STATE_MASK
        told = (self._seen.take(cells) & 1 << REPORT != 0) | (state == FIRED) | (state == QUIET)
        free = ~told & (numbers >= self.oldest) & (length > _AGES)
        fired = free & (bits >> _AGES & 1 == 1)
        after = np.where(fired, FIRED, np.where(free & (decided > _AGES), QUIET, state))
        after[free & (decided == _AGES) & ~fired] = UNKNOWN
        changed = after != state
        self._codes.put(cells[changed], (after | before & EXCLUDED)[changed])
        self._changed[numbers[changed] % self._depth] = True
        width = len(self._numbers)
        lost = (
            np.unique(cells[fired & (state == PRESUMED)]) % width if fired.any() else cells[0, :0]
        )
        return lost, len(set(cells[fired & (numbers < self.open)].tolist()))

    def close(self, silent_is_quiet: Mask, trusted: Mask, unbiased: Mask) -> Readings:
        """Close the oldest open round, and give it as it stands.

        Biased bits are left out live only: the repairs bring their quiet neighbours in too.
        """
        row = self.open % self._depth
        codes = self._codes[row]
        silent = (codes == UNKNOWN) & (self._seen[row] & 1 << REPORT == 0)
        codes[silent & silent_is_quiet] = PRESUMED
        codes[~trusted] |= EXCLUDED
        live, biased = codes.copy(), ~unbiased & (codes != UNKNOWN)
        live[biased] |= EXCLUDED
        self._changed[row] = biased.any()
        self.open += 1
        recycled = self.newest % self._depth
        self._codes[recycled], self._seen[recycled], self._changed[recycled] = UNKNOWN, 0, False
        self._details[recycled] = 0
        return self._readings(row, live)

    def retract(self, column: int, last_heard: int) -> None:
        """The mote is overdue, so its silence since then may not have meant quiet."""
        rows = np.arange(max(last_heard + 1, self.oldest), self.open) % self._depth
        rows = rows[self._codes[rows, column] & STATE_MASK == PRESUMED]
        self._codes[rows, column] |= UNKNOWN
        self._changed[rows] = True

    def settle(self) -> Readings | None:
        """The next round that no timely heartbeat can change any more, if there is one."""
        if self._unsettled >= self.open - SETTLING_ROUNDS:
            return None
        self._unsettled += 1
        return self._as_it_stands(self._unsettled - 1)

    def take_repairs(self, everything: bool = False) -> list[tuple[int, Readings]]:
        """The rounds that changed since they were last given out. The unsettled ones can wait."""
        end = self.open if everything else self._unsettled
        rows = np.flatnonzero(self._changed)
        numbers = self.newest - (self.newest - rows) % self._depth
        ripe = numbers < end
        self._changed[rows[ripe]] = False
        return [(number, self._as_it_stands(number)) for number in sorted(numbers[ripe].tolist())]

    def for_motes(self, numbers: NDArray[np.int64], round_s: float) -> "OpenRounds":
        """The same for other motes, with what has come in on the open rounds."""
        rounds = OpenRounds(numbers, self.open, round_s)
        _, here, there = np.intersect1d(numbers, self._numbers, return_indices=True)
        for number in range(self.open, self.newest + 1):
            new, old = (number % rounds._depth, here), (number % self._depth, there)
            rounds._codes[new], rounds._seen[new] = self._codes[old], self._seen[old]
            rounds._details[new], rounds._clocks[new] = self._details[old], self._clocks[old]
        return rounds

    def _enter_details(
        self, column: int, newest: int, history: int, details: bytes, clock: int
    ) -> None:
        """The details are those of the history's fired rounds, newest first."""
        fired = (newest - age for age in range(history.bit_length()) if history >> age & 1)
        for at, number in zip(range(0, len(details), DETAILS_BYTES), fired, strict=False):
            cell = number % self._depth, column
            if number >= self.oldest and not self._details.item(cell):
                self._details[cell] = int.from_bytes(details[at : at + DETAILS_BYTES], "little")
                self._clocks[cell] = clock
                self._changed[cell[0]] = True

    def _as_it_stands(self, number: int) -> Readings:
        row = number % self._depth
        return self._readings(row, self._codes[row].copy())

    def _readings(self, row: int, codes: Codes) -> Readings:
        details: Any = self._details[row] * (codes & STATE_MASK == FIRED)
        if not np.count_nonzero(details):
            return Readings(codes)
        level_db, onset_ms, sound = read_details(details, round(1000 * self._round_s))
        sounds = np.asarray(sound, np.uint8)
        told = np.where(sounds, 1, np.nan)
        clock_sd_s = told * CLOCK_SD_S[self._clocks[row]]
        return Readings(
            codes, told * level_db, told * onset_ms / 1000, sounds, clock_sd_s=clock_sd_s
        )
