"""Decides which incidents a person is told about, and when."""

from collections.abc import Iterable

from earbit.daemon.outputs.ignore import Rule, read_rules
from earbit.daemon.outputs.messages import local_time
from earbit.model.incidents import Incident
from earbit.site import Site

# An incident that opens without a place gets this long to find one.
WAIT_FOR_FIX_S = 5.0
_PROBABLY_WITHIN = 0.5  # more likely in the zone than not
# Fixes scatter, so one that began in a zone has left it only once that is much the likelier.
_STILL_WITHIN = 0.15


class Triage:
    """An ignored incident falls due after all if it leaves its zone or outlasts its hours."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._rules = read_rules(site.settings.alerts.ignore, site.frame)
        self.ignored: dict[int, str] = {}
        """The name of the rule, by the id of each current incident that one holds back."""
        self._raised: set[int] = set()  # the ids of the current incidents that have been due

    def due(self, incidents: Iterable[Incident], now: float) -> list[Incident]:
        """Take the incidents that are open or have just closed. Each is returned at most once."""
        current = {incident.id: incident for incident in incidents}
        self._raised &= current.keys()
        self.ignored = {key: name for key, name in self.ignored.items() if key in current}
        due = []
        for incident in current.values():
            unplaced = incident.x is None and incident.open
            if incident.id in self._raised or (unplaced and now < incident.start + WAIT_FOR_FIX_S):
                continue
            if rule := self._rule_for(incident):
                self.ignored[incident.id] = rule.name
            else:
                self.ignored.pop(incident.id, None)
                self._raised.add(incident.id)
                due.append(incident)
        return due

    def _rule_for(self, incident: Incident) -> Rule | None:
        least = _STILL_WITHIN if incident.id in self.ignored else _PROBABLY_WITHIN
        local = local_time(self._site, incident.end)
        for rule in self._rules:
            if rule.holds_at(local) and rule.chance_within(incident) > least:
                return rule
        return None
