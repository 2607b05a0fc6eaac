from zoneinfo import ZoneInfo

import pytest

from earbit.errors import InputError
from earbit.files.times import iso_time, parse_time

NAIROBI = ZoneInfo("Africa/Nairobi")


@pytest.mark.parametrize(
    ("text", "end_of_day", "utc"),
    [
        ("2026-03-31", False, "2026-03-30T21:00:00.000Z"),
        ("2026-03-31", True, "2026-03-31T21:00:00.000Z"),
        ("2026-03-31 14:30", True, "2026-03-31T11:30:00.000Z"),
        ("2026-03-31T14:30:00.250Z", False, "2026-03-31T14:30:00.250Z"),
        ("90m", False, "1970-01-01T22:30:00.000Z"),
    ],
)
def test_times_are_read_in_the_zone_and_written_in_utc(text, end_of_day, utc):
    assert iso_time(parse_time(text, 86_400, NAIROBI, end_of_day)) == utc


def test_a_date_with_no_clear_order_is_refused():
    with pytest.raises(InputError, match="write 2026-03-31"):
        parse_time("01/02/2026", 0)
