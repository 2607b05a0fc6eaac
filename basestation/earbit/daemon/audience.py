"""Opens the outputs that a site asks for, and keeps each behind its courier.

A new output is a `Listener` made from `(site, occasion)`, in a file of its own, and a line in
`OUTPUTS`. It is imported only if the site uses it.
"""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from earbit.daemon.listener import Courier, Listener, Occasion, TrueSources
from earbit.daemon.outputs.channels import has_channels
from earbit.network.calendar import monotonic
from earbit.site import Site
from earbit.site.settings import Settings

# By the name of its table in site.toml: the class, and whether the settings ask for it.
OUTPUTS: dict[str, tuple[str, Callable[[Settings], object]]] = {
    "alerts": ("earbit.daemon.outputs.alerts:Alerts", lambda site: has_channels(site.alerts)),
    "mqtt": ("earbit.daemon.outputs.publisher:Publisher", lambda site: site.mqtt.url),
    "web": ("earbit.daemon.web.server:WebMap", lambda site: site.web.enabled),
}
_FAREWELL_S = 5.0  # for all outputs together, well within the unit's TimeoutStopSec


def open_outputs(
    site: Site, web: bool = True, truth: TrueSources | None = None, rehearsal: bool = False
) -> list[Listener]:
    """The listeners that the site's settings ask for. The caller starts and closes them."""
    opened: list[Listener] = []
    for name, (kind, is_wanted) in OUTPUTS.items():
        if is_wanted(site.settings) and (web or name != "web"):
            opened.append(resolve_name(kind)(site, Occasion(truth, rehearsal, tuple(opened))))
    return opened


def outputs_differ(one: Site, other: Site) -> bool:
    """Whether the outputs must be opened again, to go from one site to the other."""
    if one is other:
        return False
    return one.frame != other.frame or any(
        getattr(one.settings, name, None) != getattr(other.settings, name, None)
        for name in ("name", "timezone", *OUTPUTS)
    )


class Audience:
    """Some listeners, each behind its courier."""

    def __init__(self, listeners: Sequence[Listener]) -> None:
        self.couriers = [Courier(one) for one in listeners]

    def close(self) -> None:
        couriers, self.couriers = self.couriers, []
        for courier in couriers:
            courier.close()
        give_up_at = monotonic() + _FAREWELL_S
        for courier in couriers:
            courier.join(max(give_up_at - monotonic(), 0))
