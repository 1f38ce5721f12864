"""Times, recurrences, and when a task is due."""

from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from support.schedules import marking, with_mark

from stretto.core.errors import Invalid
from stretto.memory import schedule, times

BERLIN = ZoneInfo("Europe/Berlin")

NOW = datetime(2027, 3, 10, 12, tzinfo=BERLIN).timestamp()  # a Wednesday


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tomorrow 9:00", "2027-03-11T09:00"),
        ("9am", "2027-03-11T09:00"),
        ("Wednesday 8:30", "2027-03-17T08:30"),
        ("in 1h 30m", "2027-03-10T13:30"),
        ("14.03.2027 7:05", "2027-03-14T07:05"),
        ("March 14, 2027 5pm", "2027-03-14T17:00"),
        ("tomorrow 9:00 UTC+2", "2027-03-11T08:00"),
        ("tomorrow 8.30", "2027-03-11T08:30"),
        ("next Monday noon", "2027-03-15T12:00"),
        ("March 3 9:00", "2028-03-03T09:00"),
        ("2027-04-03T08:00Z", "2027-04-03T10:00"),
    ],
)
def test_times_are_read_as_people_write_them(text, expected):
    assert times.parse_moment(text, BERLIN, NOW).isoformat()[:16] == expected


def test_monthly_on_a_day_that_a_month_lacks_is_its_last():
    rule, _ = times.parse_rule("monthly", start := datetime(2027, 1, 30, 9, tzinfo=BERLIN))
    assert [each.day for each, _ in zip(times.occurrences(rule, start), "123", strict=False)] == [30, 28, 30]


def test_a_recurrence_keeps_to_the_wall_clock_across_daylight_saving():
    def series(start, rule):
        task = {"repeat": rule, "anchor": start, "timezone": "Europe/Berlin", "left": None}
        now = datetime.fromisoformat(start).replace(tzinfo=BERLIN).timestamp()
        while True:
            task |= schedule.advanced(task, now)
            now = schedule.seconds(task["due"])
            yield task["due"][8:]

    assert list(islice(series("2027-03-27T02:30:00", "FREQ=DAILY"), 2)) == ["28T03:30:00+02:00", "29T02:30:00+02:00"]
    assert list(islice(series("2027-10-30T02:30:00", "FREQ=DAILY"), 2)) == ["31T02:30:00+02:00", "01T02:30:00+01:00"]


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ({"at": "03/04/2099 9:00"}, "March 4 or April 3"),
        ({"at": "2099-03-29 02:30", "timezone": "europe/berlin"}, "does not exist"),
        ({"at": "2099-10-25 02:30", "timezone": "Europe/Berlin"}, "comes twice"),
        ({"at": "2020-01-01 9:00"}, "has passed"),
        ({"at": "soonish"}, "not a time"),
        ({"at": "9:00", "timezone": "Berlin"}, "such as Europe/Berlin"),
        ({"at": "9:00", "timezone": "GMT+2"}, "such as Europe/Berlin"),
        ({"at": "friday"}, "no time of day"),
        ({"at": "tomorrow 9:00 CST"}, "several time zones"),
        ({"at": "Monday 2099-03-14 9:00"}, "is a Saturday"),
        ({"at": "now", "checks": ("true",)}, "with a goal"),
        ({"repeat": "FREQ=DAILY;UNTIL=03/04/2099"}, "March 4 or April 3"),
        ({"repeat": "every so often"}, "not a recurrence"),
        ({"repeat": "FREQ=MINUTELY;BYMONTH=2;BYMONTHDAY=30"}, "no date fits"),
        ({"repeat": "FREQ=DAILY;INTERVAL=0"}, "at least 1"),
        ({"repeat": "FREQ=SECONDLY"}, "once a minute"),
        ({"at": "now", "sender": "a@example.org"}, "in one way"),
    ],
)
def test_a_bad_time_or_recurrence_is_named(tables, when, words):
    with pytest.raises(Invalid, match=words):
        marking(with_mark(tables), "x", **when)
