"""A site's record, in SQLite. `Store` reads it; the daemon writes it with `writer.Writer`."""

from earbit.model.records import Stretch
from earbit.store.reader import Store

__all__ = ["Store", "Stretch"]
