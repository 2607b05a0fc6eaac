"""When a round has waited long enough for its reports, and what it holds if it closes sooner."""

import math
from collections.abc import Iterator

from earbit.model.readings import Mask, Readings
from earbit.model.routes import DIRECT_WAIT_ROUNDS, extra_wait_rounds, wait_rounds
from earbit.network.liveness import Liveness, Presence
from earbit.network.open_rounds import OpenRounds

_CROSSING_S = 8  # in which a shot reaches the last mote of a site 2.5 km wide
# A relay that cannot pass on all that it holds speaks again a cycle later, or two with a retry.
_LULL_CYCLES = 2


class Closing:
    """A view of the open rounds at one moment."""

    def __init__(self, rounds: OpenRounds, liveness: Liveness) -> None:
        self._rounds = rounds
        self._round_s = liveness.setup.round_s
        self._tree, self._routes, self._alive = liveness.tree, liveness.tree.routes, liveness.alive
        self._lull = _LULL_CYCLES * int(self._routes["cycle_ms"].max()) / 1000 / self._round_s
        self._waits = wait_rounds(self._routes, self._round_s)
        self._slowest = int(self._waits.max(initial=DIRECT_WAIT_ROUNDS, where=self._alive))

    def is_ripe(self) -> bool:
        """Whether the oldest has waited for the slowest mote, and for all that is on its way."""
        rounds = self._rounds
        overdue = rounds.newest - rounds.open - self._slowest
        if overdue < 0:
            return rounds.is_full
        if rounds.is_full or overdue >= extra_wait_rounds(self._routes, self._round_s):
            return True
        crossing = round(_CROSSING_S / self._round_s)
        last = rounds.last_report(rounds.open - crossing, rounds.open + crossing)
        return rounds.newest - last >= self._lull and not rounds.promised(rounds.open).any()

    def awaited(self, number: int) -> Mask:
        """The motes whose silence on this open round does not yet mean quiet.

        Where one mote's reports are held up, so are those of all that share its relays.
        """
        rounds = self._rounds
        behindhand = rounds.behindhand(number, rounds.newest - math.ceil(self._lull)) & self._alive
        return self._tree.sharing_a_relay(behindhand) | (number + self._waits > rounds.newest)

    def drafts(self, presence: Presence, awaited_are_quiet: bool) -> Iterator[tuple[int, Readings]]:
        """Each round that has ended, as it would be if it closed now."""
        rounds = self._rounds
        for number in range(rounds.open, rounds.newest + 1 - DIRECT_WAIT_ROUNDS):
            awaited = rounds.promised(number) if awaited_are_quiet else self.awaited(number)
            quiet = presence.silent_is_quiet & ~awaited
            yield number, rounds.draft(number, quiet, presence.trusted, presence.unbiased)
