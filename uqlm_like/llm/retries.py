"""When to try a request again, and when to give up on the request or on the whole run.

An error seldom shows whether the prompt or the account is at fault. Where that is in doubt, a probe
decides: a tiny request that holds nothing of the caller's prompt.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from uqlm_like.llm.faults import Fault, classify, retry_after
from uqlm_like.llm.limits import Pace, now
from uqlm_like.llm.variation import Variation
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
_FAILED_PROMPTS_BEFORE_A_PROBE = 8
# Servers in JSON mode refuse a prompt that lacks the word "JSON".
PROBE_PROMPT = "Reply with an empty JSON object."


@dataclass
class Health:
    """How one model's server has been doing, for all who call it."""

    pace: Pace = field(default_factory=Pace)
    variation: Variation = field(default_factory=Variation)
    successes: int = 0
    in_flight: set[object] = field(default_factory=set)
    failed_prompts: set[Hashable] = field(default_factory=set)
    """The prompts that ran out of attempts since the last success."""
    probes: int = 0
    _is_probing: bool = False
    _probe_fault: Fault | None = None

    def succeeded(self) -> None:
        self.successes += 1
        self.failed_prompts.clear()
        self.pace.succeeded()

    async def probe(self, send: Callable[[], Awaitable[object]], since: int) -> Fault | None:
        """The fault that a probe meets, if any. One that ended after probe `since` is reused."""
        while self._is_probing:  # noqa: ASYNC110 (it may be on any loop)
            await asyncio.sleep(0.02)
        if self.probes == since:
            self._is_probing = True
            try:
                await send()
                self._probe_fault = None
            except Exception as error:
                self._probe_fault = classify(error)
            finally:
                self._is_probing = False
            self.probes += 1
        return self._probe_fault


class Attempts:
    """The tries of one request. How many it gets depends on how the others are doing."""

    def __init__(self, route: Route, health: Health, prompt: object) -> None:
        self._route, self._health, self._prompt = route, health, prompt
        self._probes_at_start = health.probes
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

    def classify(self, error: Exception) -> Fault:
        return classify(error, sent=(self._prompt, self._route.options))

    def _should_retry(self, error: Exception) -> bool:
        fault = self.classify(error)
        self._asked_wait = retry_after(error) if fault in _ATTEMPTS else 0.0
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

    async def ends_the_run(self, error: Exception, probe: Callable[[], Awaitable[object]]) -> bool:
        """Whether the error on which this request gave up would fail every other row too."""
        fault, health = self.classify(error), self._health
        if fault is Fault.FATAL or self._asked_wait > _LONGEST_RETRY_AFTER:
            return True
        if fault is Fault.UNREACHABLE:
            return not self._others_got_through
        if fault is Fault.OTHER or isinstance(error, self._route.fall_back_on):
            return False
        if health.successes == self._successes_at_start:
            health.failed_prompts.add(hash(str(self._prompt)))
        elif fault is not Fault.DENIED:
            return False
        if fault is Fault.RATE_LIMITED and len(health.failed_prompts) > 1:
            return True  # a spent daily allowance may still let a tiny probe through
        is_long_streak = len(health.failed_prompts) >= _FAILED_PROMPTS_BEFORE_A_PROBE
        if not is_long_streak and fault not in (Fault.DENIED, Fault.RATE_LIMITED):
            return False
        if fault not in _ATTEMPTS:  # otherwise, the retries have been spent on this fault already
            probe = partial(Attempts(self._route, health, PROBE_PROMPT).make, probe)
        probe_fault = await health.probe(probe, self._probes_at_start)
        if probe_fault is None:
            if fault is not Fault.RATE_LIMITED:
                health.failed_prompts.clear()
            return False
        return is_long_streak or probe_fault in (fault, Fault.FATAL, Fault.DENIED)
