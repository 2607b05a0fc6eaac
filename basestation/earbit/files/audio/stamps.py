"""When a recording began, as AudioMoth, Song Meter and their like write it down."""

import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from earbit.errors import InputError
from earbit.files.audio.wav import read_layout

# 20260301_060000, with AudioMoth's milliseconds and endings, or Song Meter's channels and $.
_IN_NAME = re.compile(
    r"(?:_(?:_[01]_|0\+1)_)?(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[-_ T$]?"
    r"(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)"
    r"(?:[_.](\d{3}|\d{6}))?(?!\d)(?:[TZ](?![A-Za-z]))?(?:_SYNC)?"
)
_OLD_AUDIOMOTH = re.compile("[56][0-9A-F]{7}")  # seconds since 1970; the header has the time too
_IN_GUANO = re.compile(r"(?m)^Timestamp: *(\d{4}-[\d:.TZ +-]+)")
_IN_COMMENT = re.compile(
    r"Recorded at ([\d:.]+) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d+)(?:: ?(\d+))?)?\)"
)


def without_stamp(path: Path) -> str:
    """What the file's name says besides the time, which is often the recorder's name."""
    if _OLD_AUDIOMOTH.fullmatch(path.stem):
        return ""
    return _IN_NAME.sub("_", path.stem, count=1).strip("_- ")


def start_time(path: Path) -> datetime | None:
    """With a time zone if the header has one.

    Where the two differ the name is believed, since an editor copies the header to each cut.
    """
    try:
        named, headed = _from_name(path), _from_header(path)
    except ValueError as error:
        raise InputError(f"{path}: its name or header has an impossible time ({error})") from error
    if not named or not headed:
        return named or headed
    for clock in (headed, headed.astimezone(UTC)) if headed.tzinfo else (headed,):
        if clock.replace(tzinfo=None, microsecond=0) == named.replace(microsecond=0):
            return headed.replace(microsecond=named.microsecond or headed.microsecond)
    return named.replace(tzinfo=headed.tzinfo)


def _from_name(path: Path) -> datetime | None:
    if not (match := _IN_NAME.search(path.stem)):
        return None
    return datetime.fromisoformat("{}-{}-{}T{}:{}:{}.{}".format(*match.groups("0")))


def _from_header(path: Path) -> datetime | None:
    text = wav.text if (wav := read_layout(path)) else ""
    if match := _IN_COMMENT.search(text):
        clock, day, month, year, sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        moment = datetime.fromisoformat(f"{year}-{month}-{day}T{clock}")
        return moment.replace(tzinfo=timezone(-offset if sign == "-" else offset))
    if match := _IN_GUANO.search(text):  # Wildlife Acoustics may write an offset as -4:00
        return datetime.fromisoformat(re.sub(r"([+-])(\d:\d\d)$", r"\g<1>0\2", match[1].strip()))
    return None
