"""The files that make a board into a mote or a gateway of a site."""

from earbit.provision.image import gateway_files, mote_files
from earbit.provision.profiles import Profile, load_profile, load_profiles, site_radio

__all__ = ["Profile", "gateway_files", "load_profile", "load_profiles", "mote_files", "site_radio"]
