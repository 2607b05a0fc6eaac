"""Decides which troubles a person is told about, and when. Bad news is quick, good news slow."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from earbit.model.troubles import Trouble

_LEAK = 0.5  # so a trouble that comes and goes is told if it takes up over a third of the time
_FIRST_HOLD_S = 60.0  # of being better, before that is told; motes take half of it to rejoin
# Each piece of good news makes the next wait longer, so a loose cable soon stays reported as lost.
_HOLD_GROWTH = 3
_LONGEST_HOLD_S = 3600.0  # after this long with no change, the first hold applies again
_MEMORY_S = 86400.0  # so a mishap that recurs at every start is told once a day


@dataclass
class Case:
    """What is known of one key. Durations are counted in rounds, as the clock may jump."""

    title: str = ""
    told: int = 0
    """The gravity that a person last heard of; 0 if all was well."""
    seen: int = 0
    lasts: bool = True
    worse_s: float = 0.0
    steady_s: float = 0.0
    hold_s: float = _FIRST_HOLD_S

    def follow(self, trouble: Trouble | None, elapsed_s: float) -> bool:
        """True if a person is now to be told how things stand."""
        gravity, grace_s = (trouble.gravity, trouble.grace_s) if trouble else (0, 0.0)
        self.steady_s = self.steady_s + elapsed_s if gravity == self.seen else 0.0
        self.seen = gravity
        if gravity > self.told:
            self.worse_s += elapsed_s
            return self.worse_s >= grace_s
        self.worse_s = max(0.0, self.worse_s - _LEAK * elapsed_s)
        is_better = self.lasts and gravity < self.told
        if is_better and self.steady_s >= max(self.hold_s, grace_s):
            self.hold_s = min(_HOLD_GROWTH * self.hold_s, _LONGEST_HOLD_S)
            return True
        if self.steady_s > _LONGEST_HOLD_S:
            self.hold_s = _FIRST_HOLD_S
        return False


class News(NamedTuple):
    begun: list[Trouble]
    """Those that are new, or have changed."""
    over: list[str]
    """The titles of those that have ended."""


class Vigil:
    """It keeps `cases` up to date in place, so that the caller can save them with each alert."""

    def __init__(self, cases: dict[str, Case]) -> None:
        self._cases = cases
        for case in cases.values():
            # Every start is briefly deaf, which must not be the last straw.
            case.worse_s = min(case.worse_s, _FIRST_HOLD_S)

    @property
    def standing(self) -> list[str]:
        """The titles of the troubles that have been told, and not taken back."""
        return [case.title for case in self._cases.values() if case.told and case.lasts]

    def news(self, troubles: Iterable[Trouble], elapsed_s: float) -> News:
        """Take a round's troubles."""
        current = {trouble.key: trouble for trouble in troubles}
        news = News([], [])
        for key in dict.fromkeys([*current, *self._cases]):
            case, trouble = self._cases.setdefault(key, Case()), current.get(key)
            if case.follow(trouble, elapsed_s):
                case.told, case.worse_s = case.seen, 0.0
                if trouble:
                    case.title, case.lasts = trouble.title, trouble.lasts
                    news.begun.append(trouble)
                else:
                    news.over.append(case.title)
            elif not trouble and case.steady_s > _MEMORY_S:
                del self._cases[key]
        return news
