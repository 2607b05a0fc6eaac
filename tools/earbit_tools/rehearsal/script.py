"""A whole rehearsal: quiet, then lasting sounds, then shots."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from earbit_tools.rehearsal.stage import Stage, Told
from earbit_tools.rehearsal.trials import (
    SoundTrial,
    TrialSound,
    play,
    random_places,
    wait_until_closed,
)

_AFTER_KILLING_S = 120  # motes that fall silent are taken for dead after two heartbeats
_REROUTING_S = 600  # the longest wait for those behind them to find other ways
_STRAGGLING_S = 120  # likewise for the records that relays still hold at the end


@dataclass
class Rehearsal:
    stage: Stage
    trials: list[SoundTrial] = field(default_factory=list)
    quiet_s: float = 0.0
    currents_ma: list[float] = field(default_factory=list)
    killed: list[str] = field(default_factory=list)
    rerouted_s: float | None = None

    def keep_quiet(self, seconds: float) -> None:
        self.quiet_s = seconds
        self.currents_ma = self.stage.currents_ma(lambda: self.stage.run(seconds))

    def kill(self, count: int) -> None:
        """Cut the power of the motes that relay for the most, or else are most on the air."""
        if not count:
            return
        stage = self.stage
        fleet, airtime_s = stage.fleet, stage.traffic.airtime_s()
        by_load = sorted(stage.motes, key=lambda name: (-fleet[name].relays_for, -airtime_s[name]))
        self.killed = by_load[:count]
        for name in self.killed:
            stage.motes[name].power_off()
        self.rerouted_s = stage.wait_for_all(_REROUTING_S if stage.has_relays else 0)
        stage.run(0 if stage.has_relays else _AFTER_KILLING_S)

    def finish(self) -> None:
        """Let what is on its way arrive."""
        stage, missing = self.stage, self.stage.traffic.missing()
        for _ in range(_STRAGGLING_S if stage.has_relays else 0):
            if missing.isdisjoint(stage.traffic.missing()):
                break
            stage.run(1)

    def play(self, sounds: Sequence[TrialSound], count: int) -> Iterator[SoundTrial]:
        """The sounds in turn, each at a random place."""
        places = random_places(self.stage.site.roster.positions, self.stage.rng, count)
        for sound, place in zip(islice(cycle(sounds), count), places, strict=True):
            wait_until_closed(self.stage)
            self.trials.append(play(self.stage, sound, place))
            yield self.trials[-1]

    @property
    def false_incidents(self) -> list[Told]:
        """Those that opened while no trial was under way."""
        owned = {id(one) for trial in self.trials for one in trial.told}
        return [one for one in self.stage.told.values() if id(one) not in owned]

    def summary(self) -> dict[str, object]:
        stage, currents_ma = self.stage, self.currents_ma
        delivery = stage.traffic.delivery
        absent = {*stage.unreached, *self.killed}
        hops = [mote.hops or 0 for name, mote in stage.fleet.items() if name not in absent]
        return {
            "kind": "summary",
            "false_incidents": len(self.false_incidents),
            "delivery": delivery and round(delivery, 4),
            "unreached": len(stage.unreached),
            "hops_max": max(hops, default=0),
            "airtime_max": round(max((trial.airtime for trial in self.trials), default=0.0), 5),
            "current_ma_median": round(statistics.median(currents_ma), 3) if currents_ma else None,
            "current_ma_max": round(max(currents_ma), 3) if currents_ma else None,
            "gateways": len(stage.gateways),
            "joined_s": stage.joined_s and round(stage.joined_s),
            "rerouted_s": self.rerouted_s and round(self.rerouted_s),
        }
