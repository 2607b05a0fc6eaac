"""The daemon: a base station with real ports, a real clock and its outputs."""

import logging
import math
import random
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from earbit.daemon.audience import Audience, outputs_differ
from earbit.daemon.engine import Engine
from earbit.daemon.links.finder import UsbLister, check_ports, usb_ports
from earbit.daemon.links.mailbox import Mailbox, News
from earbit.daemon.links.switchboard import Switchboard
from earbit.daemon.listener import Listener, Update
from earbit.daemon.mqtt import owner_of
from earbit.daemon.notifier import Notifier
from earbit.daemon.site_watcher import SiteWatcher
from earbit.errors import EarbitError
from earbit.network.calendar import monotonic, steady_calendar, system_calendar
from earbit.site import Site

log = logging.getLogger(__name__)

_TURN_S = 0.1  # the longest that a stop or a line to send waits
_CHORES_S = 0.5  # between looks at the ports and the site's files
_LONELY_S = 15.0  # without a gateway after the start, until the log says so
_REOPEN_S = 30.0  # between tries, while no outputs can be opened


class Daemon:
    """`run` it in any thread, and `stop` it from any other or from a signal handler.

    Args:
        ports: replace those of the site's settings.
        listeners: hear of each round, besides those that `outputs` opens from the site's settings.
        clock: stands in for the monotonic clock, where gateways do not run in real time.
    """

    def __init__(
        self,
        site: Site,
        ports: Sequence[str] = (),
        listeners: Sequence[Listener] = (),
        outputs: Callable[[Site], Sequence[Listener]] = lambda _: (),
        clock: Callable[[], float] = monotonic,
        list_usb: UsbLister = usb_ports,
    ) -> None:
        self._site = site
        self._watcher = SiteWatcher(site)
        self._ports = ports
        self._listeners = listeners
        self._open_outputs = outputs
        self._clock = clock
        self._mailbox = Mailbox(clock)
        self._switchboard = Switchboard(self._mailbox, owner_of(site), list_usb)
        self._notifier = Notifier()
        self._stopping = False
        self._reopening: threading.Thread | None = None
        self._outputs_site = self._sound_site = site  # the last tried, and the last that worked
        self._reopen_at = math.inf  # if no outputs could be opened
        self._lonely_at: float | None = None

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        self._want_ports(self._site)
        now = self._clock()
        calendar = system_calendar if self._clock is monotonic else steady_calendar(now)
        with ExitStack() as stack:
            self._engine = Engine(self._site, now, self._announce, calendar, self._clock)
            stack.callback(self._engine.close)
            self._outputs = Audience(self._open_outputs(self._site))
            stack.callback(self._close_outputs)
            self._own = Audience(self._listeners)
            stack.callback(self._own.close)
            stack.callback(self._switchboard.close)
            stack.callback(self._notifier.stopping)
            self._notifier.ready()
            self._serve()

    def _serve(self) -> None:
        engine, switchboard = self._engine, self._switchboard
        chores_at = now = self._clock()
        engine.station.await_gateways(now)
        self._lonely_at = now + _LONELY_S
        while not self._stopping:
            if now >= chores_at:
                chores_at = now + _CHORES_S
                self._do_chores(now)
            # Equal turns would meet a gateway's 10 ms polls at one phase, and bias its time.
            turn_s = _TURN_S * random.uniform(0.9, 1)
            arrived, now = self._mailbox.take(min(turn_s, engine.station.due_s - self._clock()))
            for news in arrived:
                self._take(news)
            engine.advance(now)
            for name, data in engine.outgoing(self._clock()):
                switchboard.write(name, data)

    def _take(self, news: News) -> None:
        name = news.link.name
        if news.what == "data":
            if name in self._engine.station.gateways:
                self._engine.receive(name, news.data, news.time)
        elif self._switchboard.note(news):
            if news.what == "opened":
                self._engine.open_link(name, news.time)
            else:
                self._engine.close_link(name, news.time, news.reason)

    def _announce(self, update: Update) -> None:
        for courier in self._own.couriers + self._outputs.couriers:
            self._engine.counters["updates_missed"] += not courier.post(update)
        self._notifier.alive()

    def _do_chores(self, now: float) -> None:
        self._notifier.alive()
        couriers = self._own.couriers + self._outputs.couriers
        self._engine.wants_region = any(courier.listener.wants_region for courier in couriers)
        for name, gateway in self._engine.station.gateways.items():
            if gateway.is_stalled(now):
                self._switchboard.drop(name, "no gateway of this site answers")
            elif gateway.up:
                self._switchboard.confirm(name)
                self._lonely_at = None
        if self._lonely_at is not None and now > self._lonely_at:
            self._lonely_at = None
            log.warning("no gateway has answered yet; `earbit doctor` may tell why")
        self._switchboard.poll(now)
        self._engine.roll.named = self._switchboard.named
        self._follow_site()

    def _want_ports(self, site: Site) -> None:
        links = site.settings.links
        self._switchboard.want(self._ports or links.ports, links.dtr, links.rts)

    def _follow_site(self) -> None:
        """Take up changes to the site's files."""
        if site := self._watcher.poll(self._accept):
            self._site = site
            self._want_ports(site)
        is_idle = self._reopening is None or not self._reopening.is_alive()
        is_due = self._clock() >= self._reopen_at
        if is_idle and (is_due or outputs_differ(self._site, self._outputs_site)):
            # In a thread, because an output may take seconds to close.
            self._outputs_site, self._reopen_at = self._site, math.inf
            self._reopening = threading.Thread(target=self._reopen, args=(self._site,))
            self._reopening.start()

    def _accept(self, site: Site) -> None:
        try:
            check_ports(site.settings.links.ports)
            self._engine.reload(site)
        except (EarbitError, OSError):
            # A change to the motes, such as a revoked key, must not wait for mended settings.
            self._engine.reload(replace(site, settings=self._site.settings))
            raise

    def _reopen(self, site: Site) -> None:
        self._outputs.close()
        for choice in site, self._sound_site:
            try:
                self._outputs = Audience(self._open_outputs(choice))
            except Exception as error:
                is_bug = not isinstance(error, EarbitError | OSError)
                log.error("the outputs cannot be changed: %s", error, exc_info=is_bug)
            else:
                self._sound_site = choice
                return
        self._reopen_at = self._clock() + _REOPEN_S

    def _close_outputs(self) -> None:
        if self._reopening:
            self._reopening.join()
        self._outputs.close()
