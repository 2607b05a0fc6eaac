"""Notices changes to a site's files while the daemon runs."""

import logging
from collections.abc import Callable

from earbit.errors import EarbitError
from earbit.site import Site

log = logging.getLogger(__name__)


class SiteWatcher:
    def __init__(self, site: Site) -> None:
        self._seen = site
        self._calibration_stamp = _calibration_stamp(site)
        self._complaint = ""

    def poll(self, accept: Callable[[Site], None]) -> Site | None:
        """The site, if it has changed and `accept` takes it. A bad edit is reported once."""
        stamp = _calibration_stamp(self._seen)
        if not self._seen.changed_on_disk() and stamp == self._calibration_stamp:
            return None
        try:
            self._seen = site = Site.open(self._seen.path)
            self._calibration_stamp = _calibration_stamp(site)
            accept(site)
        except (EarbitError, OSError) as error:
            if str(error) != self._complaint:
                log.error("%s. The site runs on with its earlier settings", error)
            self._complaint = str(error)
            return None
        self._complaint = ""
        return site


def _calibration_stamp(site: Site) -> int | None:
    name = site.settings.locate.calibration
    try:
        return (site.path / name).stat().st_mtime_ns if name else None
    except OSError:
        return None
