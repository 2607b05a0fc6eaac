"""A finished plan, its figures and its files."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from earbit.errors import InputError
from earbit.files.atomic import write_atomically
from earbit.files.waypoints import write_positions
from earbit.model.frame import Frame
from earbit.model.readings import Floats
from earbit_tools.plan.forecast import RUNS_PER_LAYOUT, SATURATED_SHARE, Forecast, firing_share
from earbit_tools.plan.planner import MAX_MOTES, MIN_MOTES, Planner
from earbit_tools.plan.radio import NOWHERE, Network, RadioPlanner
from earbit_tools.plan.sound import PlannedSound
from earbit_tools.plan.supply import Supply
from earbit_tools.studies.land import Land
from earbit_tools.studies.tract import Tract

FILES = (
    *("motes.csv", "gateways.csv", "next.csv", "boundary.csv"),
    *(
        f"{name}.{ending}"
        for name in ("waypoints", "gateways", "next")
        for ending in ("gpx", "kml")
    ),
    *("study.toml", "plan.png"),
)
# These decide only when advice is printed.
_POOR_DETECTION = 0.9
_MUCH_SATURATION = 0.05
_MUCH_RADIO = 0.25  # relays and further gateways, for each mote


@dataclass(frozen=True, eq=False)
class Plan:
    ground: Tract
    frame: Frame | None
    sound: PlannedSound
    supply: Supply
    ids: list[str]
    positions: Floats
    forecast: Forecast
    compared_rms_m: dict[str, float]  # of other layouts: "grid", "random" or "with_next"
    additions: Floats
    network: Network

    @cached_property
    def saturated(self) -> float:
        """The share of the ground from which a source fires nearly every mote."""
        shares = firing_share(self.positions, self.sound, self.forecast.sources)
        return float(np.mean(shares >= SATURATED_SHARE))

    def figures(self) -> dict[str, Any]:
        rms, low, high = self.forecast.rms_m
        lengths = {
            "spacing_m": math.sqrt(self.ground.area / len(self.positions)),
            "hearing_range_m": self.sound.range_m,
            "rms_m": rms,
            "rms_low_m": low,
            "rms_high_m": high,
            "median_m": math.sqrt(np.median(self.forecast.squared_errors_m2)),
        } | {f"{name}_rms_m": value for name, value in self.compared_rms_m.items()}
        for axis, value in zip("xy", self.additions[:1].ravel().tolist(), strict=False):
            lengths[f"next_{axis}"] = value
        network = self.network
        links = np.linalg.norm(np.diff(network.links, axis=1), axis=2)
        return {
            "motes": len(self.positions),
            "area_ha": round(self.ground.area / 1e4, 2),
            **{name: round(value, 2) for name, value in lengths.items()},
            "detection": round(float(self.forecast.detected.mean()), 3),
            "saturated": round(self.saturated, 3),
            "gateways": len(network.gateways),
            "relays": len(network.relays),
            "hops_max": network.hops,
            "radio_reach_m": round(network.reach_m),
            "longest_link_m": round(float(links.max())),
            "chip": self.supply.chip,
            "days": self.supply.days,
            **self.supply.needs(self.sound.false_alarm_rate),
        }

    def advice(self) -> list[str]:
        notes = []
        if self.forecast.detected.mean() < _POOR_DETECTION:
            notes.append(
                f"Only {self.forecast.detected.mean():.0%} of rounds with a source are detected. "
                "Closer motes detect more."
            )
        if self.saturated > _MUCH_SATURATION:
            remedy = (
                "Their levels then place the source, so keep motes.details on."
                if self.sound.lasting
                else "This forecast is for bits alone. By default, onsets place a shot far better: "
                "see `earbit rehearse`."
            )
            notes.append(f"From {self.saturated:.0%} of the plot nearly every mote fires. {remedy}")
        if self.network.hops > 1:
            notes.append(
                "The motes relay for each other. Give `earbit init` the plan's gateways.csv with "
                "--gateways, and then try the site with `earbit rehearse`."
            )
        extra = len(self.network.relays) + len(self.network.gateways) - 1
        if extra > _MUCH_RADIO * len(self.positions) and not self.supply.has_lora:
            notes.append("This radio is short for such a plot. Try --board xiao-lora.")
        if self.frame is None:
            notes.append("No GPS waypoints: give the files in degrees, or --size with --corner.")
        return notes

    def write(self, folder: Path) -> None:
        corners, gateways, relays = self.ground.corners, *self.network[:2]
        taken = len(self.ids) + len(relays)
        added = [name for name in numbered("relay-", taken) if name not in self.ids][: len(relays)]
        groups = [
            ("motes", "waypoints", self.ids + added, np.vstack([self.positions, relays])),
            ("gateways", "gateways", numbered("gateway-", len(gateways)), gateways),
            ("next", "next", numbered("next-", len(self.additions)), self.additions),
            ("boundary", None, numbered("corner-", len(corners)), corners),
        ]
        for table, waypoints, ids, points in groups:
            names = [f"{table}.csv"] if ids else []
            if ids and waypoints and self.frame:
                names += [f"{waypoints}.gpx", f"{waypoints}.kml"]
            for name in names:
                write_positions(folder / name, ids, points, self.frame)
        write_atomically(folder / "study.toml", self._scenario())

    def _scenario(self) -> str:
        return f"""\
# This plan as a scenario for `earbit study`. Add a [sweep] to try faults or other levels.
version = 1
seed = 1000
runs_per_layout = {RUNS_PER_LAYOUT}
positions = "motes.csv"
boundary = "boundary.csv"
methods = ["bayes"]

[scene]
snr_db = {self.sound.snr_db}
exponent = {self.sound.exponent}
gain_sd_db = {self.sound.gain_sd_db}
false_alarm_rate = {self.sound.false_alarm_rate}
details = {str(self.sound.lasting).lower()}
"""


def make_plan(
    planner: Planner,
    land: Land,
    supply: Supply,
    radio: RadioPlanner,
    post: Floats = NOWHERE,
    motes: int | None = None,
    error_m: float | None = None,
    add: int | None = None,
) -> Plan:
    """Judge the land's own motes if it has any, or else propose by `error_m` or by `motes`."""
    additions = np.empty((0, 2))
    if (positions := land.positions) is not None:
        if len(positions) > MAX_MOTES:
            raise InputError(f"the planner takes up to {MAX_MOTES:,} motes, not {len(positions):,}")
        forecast = planner.forecast(positions)
        additions = planner.additions(positions, add or 1)
        compared = {"with_next": planner.rms_m(np.vstack([positions, additions]))}
    else:
        proposal = planner.propose_for(error_m) if error_m else planner.propose(motes or MIN_MOTES)
        positions, forecast, grid_rms_m = proposal
        compared = {"grid": grid_rms_m, "random": planner.random_rms_m(len(positions))}
    return Plan(
        planner.ground,
        land.frame,
        planner.sound,
        supply,
        land.ids or numbered("m", len(positions)),
        positions,
        forecast,
        compared,
        additions,
        radio.plan(planner.ground, np.vstack([positions, additions]), post),
    )


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]
