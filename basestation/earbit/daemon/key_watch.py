"""Keeps what the station finds out about keys in motes.json, and tells a person of it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from earbit.errors import EarbitError
from earbit.network.event_log import Tell
from earbit.site import Roster, Site
from earbit.site.findings import Finding

log = logging.getLogger(__name__)


class KeyWatch:
    def __init__(self, site: Site, tell: Tell) -> None:
        self._tell = tell
        self._told: dict[str, str] = {}
        self.follow(site)

    def follow(self, site: Site) -> None:
        self._site = site
        warnings = site.roster.warnings
        for title in self._told.keys() - warnings.keys():
            self._tell("mended", title, f"This has been dealt with: {title}.")
        for title, text in warnings.items():
            if title not in self._told:
                self._tell("trouble", title, text, logging.ERROR)
        self._told = warnings

    def note(self, findings: Sequence[Finding]) -> Roster:
        """Gives the roster with them in it. They are told even if it cannot be written."""
        site = self._site
        try:
            site = site.change_motes(lambda roster: roster.noting(findings))
        except (EarbitError, OSError) as error:
            log.error("cannot note a finding about the keys: %s", error)
            site = replace(site, roster=site.roster.noting(findings))
        self.follow(site)
        return site.roster
