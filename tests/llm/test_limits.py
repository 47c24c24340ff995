"""Rate limits and waits, on a simulated clock: the times here do not depend on the machine."""

import asyncio
import math
import random
import selectors
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.llm.limiters import LIMITERS, sliding_window, token_bucket
from tests.llm.service import matching
from tests.support.fakes import ScriptedChat
from uqlm_like import ModelUnavailableError
from uqlm_like.llm.limits import Slots, now


class SimulatedLoop(asyncio.SelectorEventLoop):
    """Where it would sleep, it moves its clock on."""

    def __init__(self):
        self._now, selector = 0.0, selectors.DefaultSelector()
        look = selector.select

        def select(timeout):
            self._now += timeout or 0
            return look(0)

        selector.select = select
        super().__init__(selector)

    def time(self):
        return self._now


class StatusError(Exception):
    def __init__(self, status, wait=None):
        headers = {"retry-after": str(wait)} if wait else {}
        self.response = SimpleNamespace(status_code=status, headers=headers)


class Remote(ScriptedChat):
    """It refuses at once, and takes its `delay` to answer."""

    connected_at: float = 0

    async def _agenerate(self, messages, stop=None, run_manager=None, **options):
        await asyncio.sleep(self.connected_at - now())
        result = self._generate(messages, stop, **options)
        await asyncio.sleep(self.delay)
        return result


def simulate(gate, prompts, *, delay=0.05, connected_at=0, **options):
    """Two requests a prompt go through `gate`. Returns the rows, and when each request came."""
    times = []

    def script(*_):
        times.append(now())
        gate()
        return "A"

    random.seed(0)
    uq = matching(Remote(script=script, delay=delay, connected_at=connected_at), **options)
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        return runner.run(uq.generate_and_score([f"Q{i}" for i in range(prompts)], 1)), times


def limited_by(limiter, says_when):
    def gate():
        if wait := limiter(now()):
            raise StatusError(429, says_when and math.ceil(wait))

    return gate


@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize("kind", [*LIMITERS, "no bursts"])
def test_a_limit_that_nobody_configured_is_found_and_used(kind, says_when):
    limiter = LIMITERS[kind](20, 1) if kind in LIMITERS else token_bucket(20, 1, burst=2)
    result, times = simulate(limited_by(limiter, says_when), 100)
    assert [row.confidence for row in result] == [1] * 100
    assert times[-1] <= 1.3 * 200 / 20
    assert len(times) <= 1.5 * 200


@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize("kind", LIMITERS)
def test_a_limit_by_the_minute_is_outlasted(kind, says_when):
    result, times = simulate(limited_by(LIMITERS[kind](40, 60), says_when), 80)
    assert [row.confidence for row in result] == [1] * 80
    assert times[-1] <= 1.3 * 160 / 40 * 60


def test_a_burst_that_arrived_late_is_not_taken_for_a_lower_limit():
    _, times = simulate(limited_by(sliding_window(20, 1), False), 60, connected_at=0.3)
    assert times[-1] - times[0] <= 1.15 * 120 / 20


def test_a_stray_429_is_soon_forgotten():
    errors = [StatusError(429)]

    def gate():
        if errors:
            raise errors.pop()

    _, times = simulate(gate, 200)
    assert times[-1] < 6


def test_a_limit_that_never_lifts_ends_the_run():
    seen = []

    def gate():
        seen.append(now())
        raise StatusError(429)

    with pytest.raises(ModelUnavailableError):
        simulate(gate, 100)
    assert 60 < seen[-1] < 150


def test_a_slow_server_that_takes_one_request_at_a_time_is_waited_for():
    result, _ = simulate(limited_by(sliding_window(1, 100), False), 1, delay=100)
    assert result[0].confidence == 1


def test_a_configured_limit_is_never_passed():
    result, times = simulate(limited_by(sliding_window(10, 59.99), False), 15, max_calls_per_min=10)
    assert {row.confidence for row in result} == {1}
    assert Counter(int(time // 60) for time in times) == {0: 10, 1: 10, 2: 10}


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured_with_jitter(status):
    def gate():
        if now() < 20:
            raise StatusError(status, 20)

    result, times = simulate(gate, 1)
    first, second = times[2:]
    assert (result[0].confidence, len(times)) == (1, 4)
    assert 20 <= first < second <= 24


def test_the_default_timeout_ends_a_hang():
    result, times = simulate(lambda: None, 1, delay=10**6)
    assert (result[0].error, len(times)) == ("TimeoutError: no reply within 300 s", 6)


def test_a_server_that_restarts_within_seconds_costs_no_row():
    def gate():
        if 0.1 < now() < 3:
            raise ConnectionRefusedError

    result, _ = simulate(gate, 100)
    assert {row.confidence for row in result} == {1}


async def test_a_slot_handed_to_a_cancelled_waiter_is_not_lost():
    slots = Slots(1)
    async with slots:
        waiter = asyncio.create_task(slots.__aenter__())
        await asyncio.sleep(0)
    waiter.cancel()
    async with asyncio.timeout(5), slots:
        assert waiter.cancelled()
