"""When to try a request again, and when to give up on the request or on the whole run."""

import random
from dataclasses import dataclass, field

from tenacity import RetryCallState

from uqlm_like.llm.faults import Fault, classify, retry_after
from uqlm_like.llm.limits import Pace
from uqlm_like.llm.wrappers import Route

# Attempts in all. A rate limit gets enough of them to outlast a minute's window.
_ATTEMPTS = {Fault.TRANSIENT: 5, Fault.UNREACHABLE: 4, Fault.TIMED_OUT: 3, Fault.RATE_LIMITED: 10}
_ATTEMPTS_BEFORE_A_FALLBACK = 2
_MOST_ATTEMPTS = 50
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 30.0
_LONGEST_RETRY_AFTER = 300.0
_PROMPTS_THAT_SHOW_AN_OUTAGE = 10


@dataclass
class Health:
    """How one model's server has been doing, for all who call it."""

    pace: Pace = field(default_factory=Pace)
    successes: int = 0
    failed_prompts: set[int] = field(default_factory=set)
    """The prompts that ran out of attempts since the last success."""

    def succeeded(self) -> None:
        self.successes += 1
        self.failed_prompts.clear()
        self.pace.succeeded()


class Attempts:
    """The retry policy of one request, in the form that tenacity takes."""

    def __init__(self, route: Route, health: Health) -> None:
        self._route, self._health = route, health
        self._successes_at_start = self._successes_seen = health.successes
        self._failures = 0
        self._asked_wait = 0.0

    def should_retry(self, state: RetryCallState) -> bool:
        error = state.outcome.exception() if state.outcome else None
        if not isinstance(error, Exception):
            return False
        fault = classify(error)
        allowed = _ATTEMPTS.get(fault, 1)
        if self._route.owner_retries(error) and (allowed > 1 or fault is Fault.OTHER):
            allowed = max(allowed, self._route.retry_attempts)
        elif isinstance(error, self._route.fall_back_on):
            allowed = min(allowed, _ATTEMPTS_BEFORE_A_FALLBACK)
        # While others get through, a 429 only means that it was not this request's turn.
        if fault is Fault.RATE_LIMITED and self._health.successes > self._successes_seen:
            self._successes_seen, self._failures = self._health.successes, 0
        self._failures += 1
        self._asked_wait = retry_after(error)
        return (
            self._failures < allowed
            and state.attempt_number < _MOST_ATTEMPTS
            and self._asked_wait <= _LONGEST_RETRY_AFTER
        )

    def wait(self, _state: RetryCallState) -> float:
        backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2.0 ** (self._failures - 1))
        return max(backoff * random.uniform(0.5, 1), self._asked_wait * random.uniform(1, 1.1))

    def dooms_the_run(self, fault: Fault, prompt_id: int) -> bool:
        """Whether the fault on which this request gave up would fail every other row too."""
        if fault is Fault.DOOMED or self._asked_wait > _LONGEST_RETRY_AFTER:
            return True
        if fault is Fault.FORBIDDEN:
            return self._health.successes == 0
        if fault not in _ATTEMPTS or self._health.successes > self._successes_at_start:
            return False
        self._health.failed_prompts.add(prompt_id)
        is_outage = len(self._health.failed_prompts) >= _PROMPTS_THAT_SHOW_AN_OUTAGE
        return is_outage or fault in (Fault.UNREACHABLE, Fault.RATE_LIMITED)
