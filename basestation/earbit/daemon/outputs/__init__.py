"""Everything that hears of rounds from the daemon: alerts, MQTT, and the map with its metrics.

An output is a `Listener` in a file of its own, and an entry in `open_outputs`. Each is imported
only if the site uses it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from earbit.daemon.listener import Listener
from earbit.site import Site

Truth = Callable[[int], Sequence[Sequence[float]]]
"""Gives the true (x, y) of each source in a round. Only a demo or a rehearsal knows them."""


@contextmanager
def open_outputs(
    site: Site, web: bool = True, truth: Truth | None = None, rehearsal: bool = False
) -> Iterator[list[Listener]]:
    """The listeners that the site's settings ask for. The caller starts and closes them."""
    from earbit.daemon.outputs.channels import open_channels

    settings = site.settings
    listeners: list[Listener] = []
    alerts = None
    if channels := open_channels(settings.alerts):
        from earbit.daemon.outputs.alerts import Alerts

        listeners.append(alerts := Alerts(site, channels, rehearsal))
    if settings.mqtt.url:
        from earbit.daemon.outputs.publisher import Publisher

        listeners.append(Publisher(site, settings.mqtt.url.get_secret_value()))
    if web and settings.web.enabled:
        from earbit.daemon.web.server import WebMap

        listeners.append(WebMap(site, alerts, truth))
    yield listeners
