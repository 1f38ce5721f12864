"""The waits between attempts, and the schedules that users know."""

import pytest

from stretto.agents import fallback
from stretto.app.notify import dispatcher
from stretto.assistant import delivery, inbound
from stretto.core.backoff import Backoff


@pytest.mark.parametrize(
    ("backoff", "expected"),
    [
        (fallback.COOLDOWN["quota"], [30, 60, 120, 240, 480, 960, 1800, 1800]),
        (fallback.COOLDOWN["login"], [600, 1200, 1800, 1800]),
        (fallback.LEAST_COOLDOWN, [0.5, 2, 4.5, 8, 12.5, 18, 24.5, 32, 40.5, 50, 60, 60]),
        (delivery.BACKOFF, [1, 5, 30, 120, 600]),
        (dispatcher.BACKOFF, [0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30]),
        (inbound.LISTEN_BACKOFF, [0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]),
    ],
)
def test_each_schedule_has_its_delays(backoff, expected):
    assert [backoff.delay(failures) for failures in range(1, len(expected) + 1)] == expected


def test_it_is_exhausted_once_every_delay_has_been_waited():
    backoff = Backoff((1, 3))
    assert [backoff.is_exhausted(failures) for failures in (1, 2, 3)] == [False, False, True]


def test_jitter_only_lengthens_a_delay():
    delays = {Backoff((4,), jitter=0.25).delay(1) for _ in range(100)}
    assert len(delays) > 1
    assert all(4 <= delay <= 5 for delay in delays)
