"""Recomputes stored rounds, with the settings of the time or with others."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from earbit.files.text import read_text
from earbit.model.fixes import Result
from earbit.model.records import EVERYTHING, Round, Setup, Span, Stretch
from earbit.store.database import StoreError
from earbit.store.locating import RoundLocator
from earbit.store.reader import Store

log = logging.getLogger(__name__)


def replay(
    store: Store,
    stretch: Stretch = EVERYTHING,
    choices: Mapping[str, Any] | None = None,
    repaired: bool = False,
) -> Iterator[tuple[Round, Result]]:
    """Each round with its fixes recomputed, and the pipeline's whole answer.

    `choices` replace keys of the [locate] table. With none, and the bits as seen live, the fixes
    are those that were announced. With any, nothing learnt before the stretch is used.
    """
    return Replayer(store, choices or {}, repaired).run(stretch)


class Replayer:
    def __init__(self, store: Store, choices: Mapping[str, Any], repaired: bool) -> None:
        self.round_locator: RoundLocator | None = None
        self._store = store
        self._choices = dict(choices)
        self._repaired = repaired
        self._calibration = None
        if path := choices.get("calibration"):
            self._calibration = read_text(path)
            self._choices["calibration"] = str(path)
        self._next = -1

    def run(self, stretch: Stretch) -> Iterator[tuple[Round, Result]]:
        for span in self._store.spans(stretch):
            stored = self._store.setup(span.setup_id)
            setup = self._chosen(stored)
            if setup is stored:
                self._catch_up(span)
            yield from self._judge(Stretch(first=span.first, last=span.last), setup)

    def _chosen(self, setup: Setup) -> Setup:
        settings = setup.locate_settings | self._choices
        calibration = self._calibration or setup.calibration
        if (settings, calibration) == (setup.locate_settings, setup.calibration):
            return setup
        return replace(setup, locate_settings=settings, calibration=calibration)

    def _catch_up(self, span: Span) -> None:
        """Bring the pipeline to where the daemon's was as the span began."""
        try:
            self._restore(span.first)
        except (StoreError, LookupError, TypeError, ValueError):
            text = "what was learnt before round %d is damaged or from another version of Earbit"
            log.warning(text + "; learning starts afresh", span.first)
            self.round_locator = None
        if self.round_locator:
            for _ in self._judge(Stretch(first=self._next, last=span.first - 1), None):
                pass

    def _restore(self, number: int) -> None:
        checkpoint = self._store.checkpoint(number)
        if checkpoint and checkpoint[0] >= self._next:
            self._next, state = checkpoint
            (then,) = self._store.spans(Stretch(first=self._next, last=self._next))
            self.round_locator = RoundLocator(self._store.setup(then.setup_id))
            self.round_locator.pipeline.restore(state)

    def _judge(self, stretch: Stretch, setup: Setup | None) -> Iterator[tuple[Round, Result]]:
        for stored in self._store.rounds(stretch, self._repaired):
            self.round_locator = self.round_locator or RoundLocator(setup or stored.setup)
            self.round_locator.follow(setup or stored.setup)
            self._next = stored.number + 1
            yield self.round_locator.judge(stored)
