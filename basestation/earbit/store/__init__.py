"""A site's record, in SQLite. `Store` reads it; the daemon writes it with `writer.Writer`."""

from earbit.model.fleet import Fleet, MoteState, MoteStatus
from earbit.model.readings import Readings
from earbit.model.records import (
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
from earbit.store.reader import Store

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
