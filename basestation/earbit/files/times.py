"""Times as users type them and as exports give them. Inside Earbit they are seconds since 1970."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo

from earbit.errors import InputError

_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])(?: ago)?")
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def iso_time(seconds: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(
    text: str, now: float, zone: tzinfo | None = None, end_of_day: bool = False
) -> float:
    """Read ISO 8601, in `zone` or else the host's unless it names one, or an age such as 7d.

    A date alone is its first moment or, with `end_of_day`, the next day's.
    """
    text = text.strip()
    if ago := _AGO.fullmatch(text):
        return now - float(ago[1]) * _UNIT_S[ago[2]]
    try:
        moment = datetime.fromisoformat(text)
        if end_of_day and _is_date(text):
            moment += timedelta(days=1)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{text!r} is not a time; write 2026-03-31, '2026-03-31 14:30', 2026-03-31T14:30Z, "
            "or an age such as 90m, 12h or 7d"
        ) from None


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
