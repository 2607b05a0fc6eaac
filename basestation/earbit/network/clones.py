"""Finds two boards that share a key: they say different things about the same round.

One board says each thing once, so repeats, replays and other gateways bring the same bytes. It
can speak of a round again only if its clock ran ahead and it then joined anew. That takes six
heartbeats without a beacon, and covers less than one interval between heartbeats. So one spell
of contradiction proves nothing, and a second that follows sooner than a join could is proof.
In a tree of relays, one board's summaries never span a round twice.
"""

_FEWEST_INTERVALS_APART = 1  # longer than one spell
_MOST_INTERVALS_APART = 5  # shorter than the six heartbeats before a new join


class CloneSpotter:
    def __init__(self) -> None:
        self._said: dict[int, dict[tuple[int, int], bytes]] = {}  # by round, then kind and mote
        self._contradicted: dict[int, int] = {}  # the round in which a mote's last spell began
        self._summed: dict[int, tuple[int, int, bytes]] = {}  # each mote's newest, with its span

    def hear(self, kind: int, mote: int, number: int, record: bytes, interval: int) -> bool:
        """Take an authentic record of an open round. True if it proves a clone.

        `interval` is the number of rounds between heartbeats.
        """
        if self._said.setdefault(number, {}).setdefault((kind, mote), record) == record:
            return False
        return self._contradict(mote, number, interval)

    def hear_summary(self, mote: int, number: int, span: int, record: bytes, interval: int) -> bool:
        """Likewise an authentic summary, of any age, that spans this many rounds up to its own."""
        first, last, before = self._summed.get(mote, (0, 0, record))
        if number >= last:
            self._summed[mote] = number - span, number, record
        overlaps = record != before and max(first, number - span) < min(last, number)
        return overlaps and self._contradict(mote, number, interval)

    def forget_before(self, number: int) -> None:
        self._said = {later: said for later, said in self._said.items() if later >= number}

    def _contradict(self, mote: int, number: int, interval: int) -> bool:
        began = self._contradicted.get(mote)
        if began is None or number - began > _MOST_INTERVALS_APART * interval:
            self._contradicted[mote] = number
            return False
        return number - began >= _FEWEST_INTERVALS_APART * interval
