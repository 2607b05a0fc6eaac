"""A site's record, in SQLite. `Store` reads it; the daemon writes it with `writer.Writer`."""

from earbit.store.bits import Bits, Hints
from earbit.store.fleet import Fleet, MoteState, MoteStatus
from earbit.store.reader import Store
from earbit.store.records import (
    VERDICTS,
    Event,
    Incident,
    Outage,
    Round,
    Setup,
    Span,
    StoredFix,
    Stretch,
)

__all__ = [
    "VERDICTS",
    "Bits",
    "Event",
    "Fleet",
    "Hints",
    "Incident",
    "MoteState",
    "MoteStatus",
    "Outage",
    "Round",
    "Setup",
    "Span",
    "Store",
    "StoredFix",
    "Stretch",
]
