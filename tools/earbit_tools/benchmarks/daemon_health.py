"""How well bad motes are found, and what they then cost in accuracy."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from earbit.model.fleet import MoteState
from earbit.model.readings import Floats, Mask
from earbit.network.calendar import fixed_calendar
from earbit.site import Site
from earbit_hil.synthetic.field import SPACING_M, SimulatedMotes, VirtualSite
from earbit_tools.benchmarks.timing import Row, figure
from earbit_tools.running import logging_to_stderr

_FAULTY_SHARE = 0.1  # of the motes
_FLAGGED_ROUNDS = 60  # the end of the wait: a mote counts as flagged if it is in all of these
_SOUND_ROUNDS = 8  # at each place
_PAUSE_ROUNDS = 14  # longer than a track coasts, so that each place starts a new one
_CHATTER_RATE = 0.3  # of rounds, in which a chattering mote fires for nothing
FAULTS = ("stuck", "dead", "deaf", "chattering")


def measure(
    motes: int = 200, sources: int = 200, faults: tuple[str, ...] = FAULTS, wait_rounds: int = 3600
) -> Iterator[Row]:
    """A random layout, with a twentieth of frames lost. A deaf mote still sends heartbeats."""
    rng, size_m = np.random.default_rng(0), SPACING_M * motes**0.5
    positions = rng.uniform(0, size_m, (motes, 2))
    faulty = rng.permutation(motes) < _FAULTY_SHARE * motes
    places = rng.uniform(0, size_m, (sources, 2))
    _, clean_m = _trial(positions[~faulty], None, faulty[~faulty], places, wait_rounds)
    for fault in faults:
        flagged, error_m = _trial(positions, fault, faulty, places, wait_rounds)
        yield figure(f"{fault}: share flagged", flagged[faulty].mean(), least=0.95)
        yield figure(f"{fault}: share of sound motes flagged", flagged[~faulty].mean(), most=0.01)
        yield figure(f"{fault}: error over that without them", error_m / clean_m, most=1.25)


def _trial(
    positions: Floats, fault: str | None, faulty: Mask, places: Floats, wait_rounds: int
) -> tuple[Mask, float]:
    """(the motes flagged after the wait, the median error from then on)"""
    with tempfile.TemporaryDirectory() as folder:
        site = Site.create(Path(folder), [str(at) for at in range(len(positions))], positions)
        field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
        field.motes.loss = 0.05
        with logging_to_stderr(logging.ERROR), field.base:
            field.run(60)
            if fault == "chattering":
                field.motes.chatter[faulty] = _CHATTER_RATE
            elif fault:
                getattr(field.motes.field, fault)[faulty] = True
            for _ in range(wait_rounds - _FLAGGED_ROUNDS):
                field.run(1)
            # A mote that has just lost two heartbeats is overdue for a moment, and not flagged.
            states = [field.run(1)[0].fleet.rows["state"] for _ in range(_FLAGGED_ROUNDS)]
            flagged = (np.array(states) != MoteState.OK).all(axis=0)
            return flagged, float(np.median([_errors(field, place) for place in places]))


def _errors(field: VirtualSite, place: Floats) -> list[float]:
    """A round without a fix counts as an infinite error."""
    field.motes.sources = [place.tolist()]
    fixes = [update.round.fixes for update in field.run(_SOUND_ROUNDS)]
    field.motes.sources = []
    field.run(_PAUSE_ROUNDS)
    return [np.hypot(one[0].x - place[0], one[0].y - place[1]) if one else np.inf for one in fixes]
