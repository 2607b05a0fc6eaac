"""A site: the folder that holds the settings, the motes, the key and the store."""

from earbit.site.folder import Site
from earbit.site.roster import Mote, Roster
from earbit.site.settings import Settings

__all__ = ["Mote", "Roster", "Settings", "Site"]
