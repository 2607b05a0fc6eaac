"""The stored fleet, laid over the site's files as they are now."""

import numpy as np

from earbit.model.fleet import Fleet, MoteState, MoteStatus, blank_rows, carry_over, strangers_among
from earbit.model.routes import blank_routes
from earbit.site import Site
from earbit.store.setups import bare_setup_of
from earbit_protocol.settings import pack_settings


def mote_statuses(site: Site, stored: Fleet | None) -> list[MoteStatus]:
    """Motes that were added, moved or switched since the daemon last ran are shown as they are."""
    setup = bare_setup_of(site)
    rows = blank_rows(setup.numbers)
    strangers = rows[:0]
    routes = None
    if stored:
        if stored.routes is not None:
            routes = carry_over(stored.routes, blank_routes(setup.numbers))
        carry_over(stored.rows, rows)
        strangers = strangers_among(stored.rows, setup.numbers)
        sent, wanted = pack_settings(stored.setup.mote_settings), pack_settings(setup.mote_settings)
        if sent != wanted and not site.settings_error:
            rows["settings_pending"] = True
    states = rows["state"]
    states[np.isin(states, (MoteState.DISABLED, MoteState.UNPLACED))] = MoteState.UNHEARD
    states[~setup.enabled] = MoteState.DISABLED
    rows = np.concatenate([rows, strangers])
    return Fleet(stored.time if stored else 0, setup, rows, routes).motes()
