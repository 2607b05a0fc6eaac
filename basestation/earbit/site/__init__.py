"""A site: the folder that holds the settings, the motes, the key and the store."""

from earbit.site.folder import Site
from earbit.site.roster import Roster, SiteMote
from earbit.site.settings import Settings

__all__ = ["Roster", "Settings", "Site", "SiteMote"]
