"""Numbers as people write them: 1234.5, 1234,5, 1,234.5, 1.234,5 or 1 234,5."""

import math
import re

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\\n", "<na>"})

# As East Asian keyboards type them.
FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789+,-."}

_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})
_SIGNS |= FULL_WIDTH
_NUMBER = r"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
_BY_DECIMAL_MARK = {
    ".": (re.compile(_NUMBER.format(group=",", mark=".")), str.maketrans("", "", ", '")),
    ",": (re.compile(_NUMBER.format(group=".", mark=",")), str.maketrans(",", ".", ". '")),
}


def parse_number(text: str, decimal_mark: str) -> float | None:
    """NaN for a missing value, and None if `text` is no finite number with this decimal mark."""
    if text.lower() in MISSING:
        return math.nan
    pattern, plain = _BY_DECIMAL_MARK[decimal_mark]
    text = text.translate(_SIGNS)
    if not pattern.fullmatch(text):
        return None
    try:
        number = float(text.translate(plain))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def decimal_mark_shown(text: str) -> str | None:
    """The decimal mark that `text` must have, if it is a number under only one of them."""
    marks = [mark for mark in _BY_DECIMAL_MARK if parse_number(text, mark) is not None]
    return marks[0] if len(marks) == 1 else None
