"""The motes of a site, and the radio numbers that their keys derive from.

A number is given out once. Replacing or revoking a mote retires its number, and with it its key.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from earbit.errors import InputError
from earbit.files.limits import MAX_COORDINATE_M, MAX_ID_LENGTH, MAX_MOTES
from earbit.files.safe_text import normal_id
from earbit.model.frame import Frame
from earbit.site.section import Section, validated

FORMAT = 1
MAX_NUMBER = 65535  # a record carries its mote in two bytes

Place = tuple[str, float, float]
"""A mote's id, x and y."""


class SiteMote(Section):
    id: str = Field(min_length=1, max_length=MAX_ID_LENGTH)
    number: int = Field(ge=1, le=MAX_NUMBER)
    x: float = Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)
    y: float = Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)
    enabled: bool = True


class Retired(Section):
    """A number whose key is refused for good, and the id that it had."""

    id: str
    number: int


class Roster(Section):
    """The content of motes.json. Each change gives a new roster."""

    format: int = FORMAT
    frame: Frame | None = None
    motes: tuple[SiteMote, ...] = Field(default=(), max_length=MAX_MOTES)
    retired: tuple[Retired, ...] = ()

    @model_validator(mode="after")
    def _all_distinct(self) -> Self:
        for kind, values in ("id", self.ids), ("number", self._numbers()):
            for value, count in Counter(values).most_common(1):
                if count > 1:
                    raise ValueError(f"the {kind} {value!r} is already in use")
        return self

    @cached_property
    def ids(self) -> list[str]:
        return [mote.id for mote in self.motes]

    @property
    def positions(self) -> NDArray[np.float64]:
        """(N, 2) metres, in the order of `motes`, disabled ones too."""
        return np.array([(mote.x, mote.y) for mote in self.motes], dtype=float).reshape(-1, 2)

    @cached_property
    def by_id(self) -> dict[str, SiteMote]:
        return {mote.id: mote for mote in self.motes}

    @cached_property
    def by_number(self) -> dict[int, SiteMote]:
        return {mote.number: mote for mote in self.motes}

    @cached_property
    def revoked_numbers(self) -> frozenset[int]:
        return frozenset(entry.number for entry in self.retired)

    def mote(self, mote_id: str) -> SiteMote:
        mote_id = normal_id(mote_id)
        if mote_id not in self.by_id:
            raise InputError(f"the site has no mote {mote_id!r}; `earbit mote list` shows them")
        return self.by_id[mote_id]

    def added(self, places: Iterable[Place]) -> "Roster":
        new = [
            {"id": normal_id(mote_id), "number": number, "x": x, "y": y}
            for number, (mote_id, x, y) in enumerate(places, self._next_number())
        ]
        return self._with([*self.motes, *new])

    def moved(self, places: Iterable[Place]) -> "Roster":
        new = {self.mote(mote_id).id: {"x": x, "y": y} for mote_id, x, y in places}
        return self._with([mote.model_dump() | new.get(mote.id, {}) for mote in self.motes])

    def anchored(self, frame: Frame | None) -> "Roster":
        """A site of local metres learns where on Earth it is, or a whole site has moved."""
        return Roster(frame=frame or self.frame, motes=self.motes, retired=self.retired)

    def switched(self, mote_id: str, enabled: bool) -> "Roster":
        return self._with(self._changed(mote_id, enabled=enabled))

    def replaced(self, mote_id: str) -> "Roster":
        """Another board takes the mote's id and place, under a new key."""
        motes = self._changed(mote_id, number=self._next_number(), enabled=True)
        return self._with(motes, retiring=self.mote(mote_id))

    def revoked(self, mote_id: str) -> "Roster":
        gone = self.mote(mote_id)
        return self._with([mote for mote in self.motes if mote is not gone], retiring=gone)

    def _numbers(self) -> list[int]:
        return [mote.number for mote in self.motes] + [entry.number for entry in self.retired]

    def _next_number(self) -> int:
        return max(self._numbers(), default=0) + 1

    def _changed(self, mote_id: str, **changes: object) -> list[object]:
        old = self.mote(mote_id)
        return [old.model_dump() | changes if mote is old else mote for mote in self.motes]

    def _with(self, motes: list[object], retiring: SiteMote | None = None) -> "Roster":
        retired = self.retired
        if retiring:
            retired += (Retired(id=retiring.id, number=retiring.number),)
        content = {"frame": self.frame, "motes": motes, "retired": retired}
        return validated(Roster, content, "the site's motes")
