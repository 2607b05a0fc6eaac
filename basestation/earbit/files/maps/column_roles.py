"""Which columns of a table bear on its positions, and how: by their headers' words and values."""

import re
from collections.abc import Sequence

import numpy as np

from earbit.errors import InputError
from earbit.files.maps.angle_columns import Angle, side_letters
from earbit.files.maps.column_names import (
    ANY_SIDE,
    AXIS_WORDS,
    GRID_HEADERS,
    PARTS,
    PLAIN_AXIS,
    is_position,
    names_axis,
    part_of_angle,
    states_system,
    titled_datum,
)
from earbit.files.maps.degrees import parse_degrees
from earbit.files.maps.paired_column import split_pairs
from earbit.files.maps.systems import WGS84, agreed_system, find_system, parse_system
from earbit.files.tabular.columns import Column, Table
from earbit.files.tabular.headers import describe_header, matching, simplified

_ROUNDING_DEGREES = 1 / 3600  # between two spellings of one angle: a whole second


class Roles:
    """Finds columns by their part in a position, and keeps account of those that are used."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.states_system = False
        self._columns = [column for column in table.in_order if column.filled()]
        self._used: dict[str, None] = {}
        self._system_note = ""
        self._whole_pair: Column | None = None
        if not (self.metres() or all(map(self._on_axis, PLAIN_AXIS))):
            for column in self._columns:
                if halves := split_pairs(column):
                    self._columns, self._whole_pair = [*halves, *self._columns], column
                    break

    def headed(self, *choices: str) -> Column | None:
        places = matching([column.name for column in self._columns], choices)
        return self._only([self._columns[place] for place in places])

    def metres(self) -> list[Column]:
        """x and y, or nothing."""
        named = self.table.columns
        pair = [named.get(axis) or self.headed(*names) for axis, names in GRID_HEADERS.items()]
        return list(filter(None, pair)) if all(pair) else []

    def angles(self, x_and_y: bool = False) -> list[Angle]:
        """The latitude and the longitude, or nothing. With `x_and_y`, those may be them."""
        named = [self.table.columns.get(axis) for axis in "yx"]
        pair = [
            column if column and (x_and_y or column in self._on_axis(axis)) else self._degrees(axis)
            for axis, column in zip(PLAIN_AXIS, named, strict=True)
        ]
        if x_and_y and not all(pair):
            pair = list(self.metres()[::-1])
        angles = [
            Angle(axis, column) for axis, column in zip(PLAIN_AXIS, pair, strict=False) if column
        ]
        if len(angles) < 2:
            return []
        for angle in angles:
            angle.parts, angle.side = self._parts(angle), self._side(angle, ask=not all(named))
        self._check_whole(angles)
        return angles

    def systems(self, given: str | None) -> list[str]:
        """Each row's coordinate system: as given, else by a column, a header in use or a title."""
        if given:
            return [given] * len(self.table)
        stating = [column for column in self._columns if states_system(column)]
        for column in stating:
            self.use(column)
        remedy = "is no datum or coordinate system that Earbit knows; give its EPSG code as --crs"
        said = [column.convert(parse_system, remedy, object).tolist() for column in stating]
        for text in *self._used, *self.table.titles:
            if not said and (system := find_system(text)):
                said, self._system_note = [[system] * len(self.table)], f", as {text[:60]!r} says"
        if not said and (datum := titled_datum(self.table.titles)):
            if not (system := parse_system(datum)):
                raise InputError(f"{self.table.path}: {datum[:60]!r} above the header {remedy}")
            said, self._system_note = [[system] * len(self.table)], f", on the datum {datum!r}"
        self.states_system = bool(said)
        systems = [agreed_system(*row) for row in zip(*said, strict=True)]
        if None in systems:
            names = describe_header([column.name for column in stating])
            raise self.table.error(systems.index(None), f"{names} disagree; give --crs")
        return list(filter(None, systems)) or [WGS84] * len(self.table)

    def use(self, *columns: Column) -> None:
        for column in columns:
            is_half = self._whole_pair and column not in self.table.in_order
            self._used[self._whole_pair.name if self._whole_pair and is_half else column.name] = (
                None
            )

    def account(self) -> str:
        """Names the columns that were used, and those that look as if they might have been."""
        unused = [
            name
            for name in self.table.header
            if name not in self._used
            and (is_position(name) or any(names_axis(name, a) for a in PLAIN_AXIS))
        ]
        others = f", and not from {describe_header(unused)}" if unused else ""
        used = describe_header(list(self._used))
        return f"{self.table.path}: positions are from {used}{self._system_note}{others}."

    def _on_axis(self, axis: str) -> list[Column]:
        return [column for column in self._columns if names_axis(column.name, axis)]

    def _degrees(self, axis: str) -> Column | None:
        """The plainly headed column of this axis, or else the one other that holds angles."""
        columns = [c for c in self._on_axis(axis) if not all(map(side_letters, c.filled()))]
        plain = [
            column for column in columns if PLAIN_AXIS[axis].fullmatch(simplified(column.name))
        ]
        plain = [c for c in plain if part_of_angle(c, axis) is None] or plain
        bare = [column for column in plain if simplified(column.name) in AXIS_WORDS[axis]]
        others = [
            column
            for column in columns
            if part_of_angle(column, axis) is None
            and parse_degrees(column.filled()[0], axis) is not None
        ]
        choices = bare or plain or others
        return self._only([c for c in choices if not Angle(axis, c).is_whole()] or choices, axis)

    def _only(self, columns: Sequence[Column], axis: str = "") -> Column | None:
        for other in columns[1:]:
            if other.texts() != columns[0].texts() and not (
                axis and _same(axis, columns[0], other)
            ):
                raise InputError(
                    f"{self.table.path}: {columns[0].name!r} and {other.name!r} could both be "
                    "meant, and differ; remove one, or choose with --x-column and --y-column"
                )
        return columns[0] if columns else None

    def _after(self, column: Column) -> list[Column]:
        return self._columns[self._columns.index(column) + 1 :] if column in self._columns else []

    def _parts(self, angle: Angle) -> list[Column]:
        """Whole degrees go on in columns that name the axis too, or that come next."""
        parts: list[Column] = []
        for rank in range(len(PARTS) if angle.is_whole() else 0):
            near = self._on_axis(angle.letters) + self._after([angle.degrees, *parts][-1])[:1]
            near = [c for c in near if c is not angle.degrees and not side_letters(c.filled()[0])]
            if not (
                found := [column for column in near if part_of_angle(column, angle.letters) == rank]
            ):
                break
            parts.append(found[0])
        return parts

    def _side(self, angle: Angle, ask: bool) -> Column | None:
        """The column of hemispheres. One that would change the sign is never passed over."""
        letters = angle.letters + "O" * (angle.letters == "EW")
        for column in self._after(angle.degrees) + self._columns:
            is_side = ANY_SIDE.fullmatch(simplified(column.name)) or names_axis(
                column.name, angle.letters
            )
            if is_side and set("".join(map(side_letters, column.filled()))) & set(letters):
                return column
        for column in self._columns if ask else ():
            is_signed = names_axis(column.name, angle.letters) and column.filled() == ["-1"]
            is_opposite = is_signed or all(
                set(side_letters(text)) & set(letters[1:]) for text in column.filled()
            )
            if is_opposite and (angle.read() > 0).all():
                raise InputError(
                    f"{self.table.path}: is {column.name!r} the hemisphere of "
                    f"{angle.degrees.name!r}? If so, head it {angle.letters!r} and fill it with "
                    "those letters; if not, name the coordinates with --x-column and --y-column"
                )
        return None

    def _check_whole(self, angles: list[Angle]) -> None:
        """No site is surveyed in whole degrees or minutes, so the rest must be somewhere."""
        fewer, more = sorted(angles, key=lambda angle: len(angle.parts))
        if len(fewer.parts) < len(more.parts):
            raise InputError(
                f"{self.table.path}: {more.degrees.name!r} goes on in {more.parts[-1].name!r}, but "
                f"{fewer.degrees.name!r} has no such column with values; add it"
            )
        if not all(angle.is_whole() for angle in angles) or len(more.parts) == len(PARTS):
            return
        if any(re.search("[.,]", text) for a in angles for c in a.parts for text in c.filled()):
            return
        has, lacks = [("degrees", "minutes"), ("minutes", "seconds")][len(more.parts)]
        taken = [column for angle in angles for column in angle.columns]
        for angle in angles:
            last = [angle.degrees, *angle.parts][-1]
            for column in self._after(last)[:1] + self._on_axis(angle.letters):
                if column not in taken and re.match(r"\d", column.filled()[0]):
                    raise InputError(
                        f"{self.table.path}: {last.name!r} has only whole {has}. If "
                        f"{column.name!r} has the {lacks}, say so: head minutes 'min', and "
                        "seconds 'sec'"
                    )


def _same(axis: str, *columns: Column) -> bool:
    first, second = (Angle(axis, column).read() for column in columns)
    return np.allclose(first, second, rtol=0, atol=_ROUNDING_DEGREES, equal_nan=True)
