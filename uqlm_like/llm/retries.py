"""When to try a request again, and when to give up on the request or on the whole run."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from uqlm_like.llm.faults import Fault, classify, retry_after
from uqlm_like.llm.limits import Pace, now
from uqlm_like.llm.wrappers import Route

T = TypeVar("T")

_MOST_ATTEMPTS = 50
_ATTEMPTS = {
    Fault.TRANSIENT: 5,
    Fault.UNREACHABLE: 4,
    Fault.TIMED_OUT: 3,
    Fault.RATE_LIMITED: _MOST_ATTEMPTS,
}
_ATTEMPTS_AT_A_SERVER_THAT_WAS_UP = 6
_ATTEMPTS_BEFORE_A_FALLBACK = 2
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 15.0
_LONGEST_RETRY_AFTER = 300.0
_LONGEST_RETRY_AFTER_BEFORE_A_FALLBACK = 2.0
# A rate limit that lets nothing through for longer than this is not one of a minute.
_LONGEST_STANDSTILL = 70.0
_PROMPTS_THAT_SHOW_AN_OUTAGE = 10


@dataclass
class Health:
    """How one model's server has been doing, for all who call it."""

    pace: Pace = field(default_factory=Pace)
    successes: int = 0
    in_flight: set[object] = field(default_factory=set)
    failed_prompts: set[Hashable] = field(default_factory=set)
    """The prompts that ran out of attempts since the last success."""

    def succeeded(self) -> None:
        self.successes += 1
        self.failed_prompts.clear()
        self.pace.succeeded()

    async def has_ever_answered(self) -> bool:
        """Refusals come back sooner than answers, so the requests in flight are waited for."""
        while self.in_flight and not self.successes:  # noqa: ASYNC110 (they may be on any loop)
            await asyncio.sleep(0.02)
        return self.successes > 0


class Attempts:
    """The tries of one request. How many it gets depends on how the others are doing."""

    def __init__(self, route: Route, health: Health) -> None:
        self._route, self._health = route, health
        self._successes_at_start = self._successes_seen = health.successes
        self._others_got_through = False
        self._standing_since: float | None = None
        self._failures = 0
        self._asked_wait = 0.0

    async def make(self, request: Callable[[], Awaitable[T]]) -> T:
        for _ in range(_MOST_ATTEMPTS - 1):
            try:
                return await request()
            except Exception as error:
                if not self._should_retry(error):
                    raise
            await asyncio.sleep(self._wait())
        return await request()

    def _should_retry(self, error: Exception) -> bool:
        fault, self._asked_wait = classify(error), retry_after(error)
        self._others_got_through = self._health.successes > self._successes_seen
        self._successes_seen = self._health.successes
        if self._standing_since is None or self._others_got_through:
            self._standing_since = now()
        falls_back = isinstance(error, self._route.fall_back_on)
        if fault is Fault.RATE_LIMITED and not falls_back:
            # While others get through, a 429 only means that it was not this request's turn.
            if self._others_got_through:
                self._failures = 0
            is_stuck = self._failures > 2 and not self._health.in_flight
            if is_stuck and now() - self._standing_since > _LONGEST_STANDSTILL:
                return False
        self._failures += 1
        longest = _LONGEST_RETRY_AFTER_BEFORE_A_FALLBACK if falls_back else _LONGEST_RETRY_AFTER
        allowed = self._allowed(error, fault, falls_back)
        return self._failures < allowed and self._asked_wait <= longest

    def _allowed(self, error: Exception, fault: Fault, falls_back: bool) -> int:
        allowed = _ATTEMPTS.get(fault, 1)
        is_worth_it = allowed > 1 or fault is Fault.OTHER
        if falls_back:
            allowed = min(allowed, _ATTEMPTS_BEFORE_A_FALLBACK)
        elif fault is Fault.UNREACHABLE and self._health.successes:
            allowed = _ATTEMPTS_AT_A_SERVER_THAT_WAS_UP  # it may be restarting
        if is_worth_it and self._route.owner_retries(error):
            return max(allowed, self._route.retry_attempts)
        return allowed

    def _wait(self) -> float:
        backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2.0 ** (self._failures - 1))
        return max(backoff * random.uniform(0.5, 1), self._asked_wait * random.uniform(1, 1.1))

    async def dooms_the_run(self, fault: Fault, prompt: Hashable) -> bool:
        """Whether the fault on which this request gave up would fail every other row too."""
        if fault is Fault.DOOMED or self._asked_wait > _LONGEST_RETRY_AFTER:
            return True
        if fault is Fault.UNREACHABLE:
            return not self._others_got_through
        if fault is Fault.FORBIDDEN and not await self._health.has_ever_answered():
            return True
        is_about_the_request = fault in (Fault.REFUSED, Fault.OTHER)
        if is_about_the_request or self._health.successes > self._successes_at_start:
            return False
        self._health.failed_prompts.add(prompt)
        is_outage = len(self._health.failed_prompts) >= _PROMPTS_THAT_SHOW_AN_OUTAGE
        return is_outage or fault is Fault.RATE_LIMITED
