"""Carries alerts from the outbox to one channel, on a thread that may hang without harm."""

import logging
import random
import threading

from earbit.daemon.outputs.channels import Channel
from earbit.daemon.outputs.outbox import AlertOutbox

log = logging.getLogger(__name__)

FIRST_RETRY_S = 1.0  # doubled after each failure
LONGEST_RETRY_S = 120.0  # the longest that an alert waits once the uplink is back


class Sender(threading.Thread):
    def __init__(self, channel: Channel, outbox: AlertOutbox) -> None:
        super().__init__(name=channel.label, daemon=True)
        self.channel = channel
        self.sent = 0
        self.failures = 0
        self._outbox = outbox
        self._news = threading.Event()
        self._closing = threading.Event()
        self._problem: str | None = None
        self._rejections: dict[str, int] = {}  # of each waiting alert

    def wake(self) -> None:
        self._news.set()

    def stop(self) -> None:
        self._closing.set()
        self._news.set()

    def run(self) -> None:
        pause_s = FIRST_RETRY_S
        while True:
            self._news.clear()
            closing = self._closing.is_set()
            is_done = self._deliver_all()
            if closing:
                return
            if is_done:
                pause_s = FIRST_RETRY_S
                self._news.wait()
            else:
                self._news.wait(pause_s * random.uniform(0.8, 1.0))
                if self._closing.is_set():
                    return
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)

    def _deliver_all(self) -> bool:
        """Those that the receiver has rejected go last, so that they hold up no other."""
        waiting = self._outbox.waiting_for(self.channel.identity)
        self._rejections = {one["id"]: self._rejections.get(one["id"], 0) for one in waiting}
        for alert in sorted(waiting, key=lambda one: self._rejections[one["id"]]):
            if problem := self.channel.attempt(alert):
                self._failed(str(problem))
                self._rejections[alert["id"]] += problem.is_rejection
                if self._rejections[alert["id"]] > 1 or not problem.is_rejection:
                    return False
                continue
            self._outbox.delivered(self.channel.identity, alert["id"])
            del self._rejections[alert["id"]]
            self.sent += 1
            self._problem = None
            log.info("%s took: %s", self.channel.label, alert["title"])
        return not self._rejections

    def _failed(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s: %s. Its alerts stay queued", self.channel.label, problem)
        self._problem = problem
        self.failures += 1
