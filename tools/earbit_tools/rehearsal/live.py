"""Slows a stage to real time, with the map and the site's own alerts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from earbit.daemon.audience import Audience, open_outputs
from earbit.daemon.listener import Update
from earbit_tools.rehearsal.stage import Stage


@contextmanager
def live(stage: Stage) -> Iterator[None]:
    world = stage.world
    lead_s = time.monotonic() - world.now_s
    stage.station.set_date_to_now()

    def truth(_: int) -> list[tuple[float, float]]:
        return [source.position_at(world.now_s) for source in stage.playing]

    def announce(update: Update) -> None:
        time.sleep(max(0.0, lead_s + world.now_s - time.monotonic()))
        stage.station.base.wants_region = any(
            one.listener.wants_region for one in audience.couriers
        )
        for courier in audience.couriers:
            courier.post(update)

    audience = Audience(open_outputs(stage.site, truth=truth, rehearsal=True))
    stage.watchers.append(announce)
    try:
        yield
    finally:
        stage.watchers.remove(announce)
        audience.close()
