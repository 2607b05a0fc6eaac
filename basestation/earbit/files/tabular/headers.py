"""Matches a column's header however it is spelt."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_BRACKETED = re.compile(r"[(\[].*?[)\]]", re.DOTALL)
_LONGEST = 200  # characters that are looked at, which bounds the work on a cell of prose


@lru_cache(1024)
def simplified(name: str) -> str:
    """A column's name without case, accents, spaces, punctuation or a unit in brackets."""
    return "".join(words(_BRACKETED.sub("", unicodedata.normalize("NFKC", name[:_LONGEST]))))


def words(name: str) -> list[str]:
    """`GPSLatitude (°S)` has gps, latitude and s. Digits make words of their own."""
    name = unicodedata.normalize("NFKD", name[:_LONGEST].replace("º", "°"))
    name = "".join(letter for letter in name if not unicodedata.combining(letter))
    name = re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())


def matching(header: Sequence[str], choices: Sequence[str]) -> list[int]:
    """The places of the columns that are headed with the first of `choices` that any is."""
    # Survey programs add columns of their own, such as _id, and mark them so.
    unmarked = [place for place, name in enumerate(header) if not name.startswith("_")]
    for places in unmarked, range(len(header)):
        for choice in choices:
            for spell in str, simplified, _with_unit:
                found = [place for place in places if spell(header[place]) == spell(choice)]
                if found and (spell is str or spell(choice)):
                    return found if choice else found[:1]
    return []


def describe_header(header: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in header[:20])


@lru_cache(1024)
def _with_unit(name: str) -> str:
    """`Level (dB)` is also level_db."""
    return "".join(words(name))
