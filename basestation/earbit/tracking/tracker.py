"""Joins the fixes of successive rounds into tracks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from earbit.results import Fix
from earbit.tracking.motion import Motion, Update

MAX_TRACKS = 6
# The odds that a fix is of a new source, anywhere on the site, and not of one heard just now.
_BIRTH_ODDS = 0.05


@dataclass(frozen=True)
class TrackedFix(Fix):
    """A track's position in a round in which its source was heard."""

    track_id: int = 0
    speed_m_s: float | None = None
    """None until the track has two fixes."""
    heading_deg: float | None = None
    """Clockwise from the y axis, which is north on a site with latitudes and longitudes."""


@dataclass
class Track:
    id: int
    first_round: int
    last_round: int
    motion: Motion
    fixes: int = 1
    outside: bool = False
    bang: bool = False
    """The latest fix is that of one short sound."""
    told: bool = False
    """It has joined an incident."""

    def place(self) -> tuple[float, float, float]:
        """x, y and the 95% radius at `last_round`."""
        mean, radius = self.motion.estimate()
        return float(mean[0]), float(mean[1]), radius


class Tracker:
    """`extent` is the size of the site. A track ends when unheard for over `coast_rounds`."""

    def __init__(self, extent: float, round_s: float, coast_rounds: int, next_id: int = 1) -> None:
        self.tracks: list[Track] = []
        self.next_id = next_id
        self._extent = extent
        self._round_s = round_s
        self._coast_rounds = coast_rounds

    def step(self, number: int, fixes: Sequence[Fix]) -> list[TrackedFix]:
        """Give each fix to a track, new or old, and return the tracks' positions in that order."""
        tracked = []
        for fix, match in zip(fixes, self._match(number, fixes), strict=True):
            if match is None:
                track = self._start(number, fix)
            else:
                track, update = match
                track.motion.accept(number, fix, update, self._extent)
                track.last_round, track.outside, track.bang = number, fix.outside, False
                track.fixes += 1
            tracked.append(self._report(track, fix))
        return tracked

    def carries_on(self, number: int, fixes: Sequence[Fix], since: int) -> bool:
        """Whether these fixes, and all from round `since` on, belong to one track from before."""
        heard = [track for track in self.tracks if track.last_round >= since]
        if len(heard) != 1 or heard[0].first_round >= since or heard[0].bang:
            return False
        return all(match and match[0] is heard[0] for match in self._match(number, fixes))

    def place_bang(self, number: int, fix: Fix, since: int) -> TrackedFix:
        """Put one fix in place of all that the rounds from `since` on made of the same sound."""
        touched = [track for track in self.tracks if track.last_round >= since]
        ghosts = {track.id for track in touched[1:] if track.first_round >= since}
        self.tracks = [track for track in self.tracks if track.id not in ghosts]
        track = touched[0] if touched else self._start(number, fix)
        track.motion = Motion.start(number, fix, self._extent)
        track.last_round, track.outside, track.bang = number, fix.outside, True
        return self._report(track, fix)

    def prune(self, number: int) -> None:
        """Drop the tracks that have ended and, if there are too many, those longest unheard."""
        live = [track for track in self.tracks if self._is_live(track, number)]
        while len(live) > MAX_TRACKS:
            live.remove(min(live, key=lambda track: (track.last_round + track.fixes, track.id)))
        self.tracks = live

    def state(self) -> dict[str, Any]:
        tracks = [vars(track) | {"motion": track.motion.state()} for track in self.tracks]
        return {"next_id": self.next_id, "tracks": tracks}

    def restore(self, state: dict[str, Any]) -> None:
        self.next_id = state["next_id"]
        self.tracks = [
            Track(**(track | {"motion": Motion.from_state(track["motion"])}))
            for track in state["tracks"]
        ]

    def _is_live(self, track: Track, number: int) -> bool:
        return number - track.last_round <= self._coast_rounds

    def _match(self, number: int, fixes: Sequence[Fix]) -> Sequence[tuple[Track, Update] | None]:
        """The likeliest assignment of fixes to distinct tracks. None starts a new one."""
        live = [track for track in self.tracks if self._is_live(track, number)]
        choices: list[list[tuple[float, tuple[Track, Update] | None]]] = []
        for fix in fixes:
            choices.append([(_BIRTH_ODDS / self._extent**2, None)])
            for track in live:
                update = track.motion.consider(number, fix, self._extent)
                odds = update.density * _heard_chance(track, number)
                if odds > choices[-1][0][0]:
                    choices[-1].append((odds, (track, update)))

        def score(assignment: Sequence[tuple[float, tuple[Track, Update] | None]]) -> float:
            ids = [match[0].id for _, match in assignment if match]
            if len(set(ids)) < len(ids):
                return -math.inf
            return sum(math.log(odds) for odds, _ in assignment)

        return [match for _, match in max(product(*choices), key=score)]

    def _start(self, number: int, fix: Fix) -> Track:
        motion = Motion.start(number, fix, self._extent)
        self.tracks.append(Track(self.next_id, number, number, motion, outside=fix.outside))
        self.next_id += 1
        return self.tracks[-1]

    def _report(self, track: Track, fix: Fix) -> TrackedFix:
        values: dict[str, Any] = {**vars(fix), "cloud": None, "track_id": track.id}
        if track.motion.count > 1:
            mean, values["radius_m"] = track.motion.estimate()
            values["x"], values["y"], east, north = mean.tolist()
            values["speed_m_s"] = math.hypot(east, north) / self._round_s
            values["heading_deg"] = math.degrees(math.atan2(east, north)) % 360
        return TrackedFix(**values)


def _heard_chance(track: Track, number: int) -> float:
    """How likely the track is to give a fix now, going by how often and how lately it has."""
    usual = track.fixes / (track.last_round - track.first_round + 1)
    return usual / (1 + usual * (number - track.last_round - 1)) ** 2
