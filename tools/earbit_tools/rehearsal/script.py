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

# Motes that fall silent are taken for dead after two heartbeats, and routes must be found again.
_AFTER_KILLING_S = 120


@dataclass
class Rehearsal:
    stage: Stage
    trials: list[SoundTrial] = field(default_factory=list)
    quiet_s: float = 0.0
    currents_ma: list[float] = field(default_factory=list)
    killed: list[str] = field(default_factory=list)

    def keep_quiet(self, seconds: float) -> None:
        self.quiet_s = seconds
        self.currents_ma = self.stage.currents_ma(lambda: self.stage.run(seconds))

    def kill(self, count: int) -> None:
        """Cut the power of the motes that have been on the air the most."""
        airtime_s = self.stage.traffic.airtime_s
        self.killed = sorted(self.stage.motes, key=lambda name: -airtime_s[name])[:count]
        for name in self.killed:
            self.stage.motes[name].power_off()
        self.stage.run(_AFTER_KILLING_S if count else 0)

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
        reached = len(stage.motes) > len(stage.unreached) + len(self.killed)
        return {
            "kind": "summary",
            "false_incidents": len(self.false_incidents),
            "delivery": delivery and round(delivery, 4),
            "unreached": len(stage.unreached),
            "hops_max": int(reached),  # every mote speaks straight to a gateway
            "airtime_max": round(max((trial.airtime for trial in self.trials), default=0.0), 5),
            "current_ma_median": round(statistics.median(currents_ma), 3) if currents_ma else None,
            "current_ma_max": round(max(currents_ma), 3) if currents_ma else None,
            "gateways": len(stage.gateways),
        }
