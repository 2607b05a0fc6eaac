"""A site's record, in SQLite. `Store` reads it; the daemon writes it with `writer.Writer`."""

from earbit.readings import Readings
from earbit.store.fleet import Fleet, MoteState, MoteStatus
from earbit.store.reader import Store
from earbit.store.records import (
    VERDICTS,
    Event,
    FarSound,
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
    "Event",
    "FarSound",
    "Fleet",
    "Incident",
    "MoteState",
    "MoteStatus",
    "Outage",
    "Readings",
    "Round",
    "Setup",
    "Span",
    "Store",
    "StoredFix",
    "Stretch",
]
