"""Bounding the calls that a guard works on at once, and shedding those that would wait too long."""

import asyncio
import contextlib
import threading
import time
import weakref
from collections import deque
from collections.abc import AsyncIterator

from langchain_core.exceptions import ModelError

from uqlm_like.errors import UQError
from uqlm_like.llm.client import Client
from uqlm_like.llm.limits import Slots

DEFAULT_WAIT = 10.0


class OverloadedError(UQError, ModelError):
    """A guard had too much work, and refused a call before making any request for it.

    `retry_after` is a guess, in seconds, at when the calls now waiting will have had their turn.
    """

    def __init__(self, reason: str, retry_after: float = 1.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Gate:
    """Lets `size` calls in at a time, from any thread or event loop, in order of arrival."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots, self._batch_slots = Slots(size), Slots(size)
        self._lock = threading.Lock()
        self._calls = 0
        self._full_since = 0.0
        self._turns: deque[float] = deque(maxlen=size)
        """When the latest calls were let in."""

    @contextlib.asynccontextmanager
    async def turn(self, max_wait: float | None, *, always_waits: bool) -> AsyncIterator[None]:
        """Wait for a turn, or raise `OverloadedError`."""
        async with contextlib.AsyncExitStack() as held:
            if always_waits:  # these queue apart first, so that a long batch shuts nobody out
                await held.enter_async_context(self._batch_slots)
            elif self._calls >= self._size and self._would_wait_too_long(max_wait):
                raise self._overloaded(max_wait)
            held.callback(self._count, -1)
            self._count(1)
            try:
                async with asyncio.timeout(None if always_waits else max_wait):
                    await held.enter_async_context(self._slots)
            except TimeoutError:
                raise self._overloaded(max_wait) from None
            self._turns.append(time.monotonic())
            yield

    def _count(self, change: int) -> None:
        with self._lock:
            if self._calls < self._size:
                self._full_since = time.monotonic()
            self._calls += change

    def _expected_wait(self) -> float:
        """The time that the calls now waiting need, at the pace of the latest turns."""
        since = max(self._full_since, self._turns[0] if self._turns else 0)
        return max(0, self._calls - self._size + 1) * (time.monotonic() - since) / self._size

    def _would_wait_too_long(self, max_wait: float | None) -> bool:
        if max_wait is not None:
            return self._expected_wait() > max_wait
        # Calls that arrive together may be one job, such as `asyncio.gather` over a list. Only
        # load that keeps coming is known to be overload.
        return min(time.monotonic() - self._full_since, self._expected_wait()) > DEFAULT_WAIT

    def _overloaded(self, max_wait: float | None) -> OverloadedError:
        limit = DEFAULT_WAIT if max_wait is None else max_wait
        return OverloadedError(
            f"The guard is overloaded: this call would wait more than {limit:g} s for its turn, at "
            f"max_concurrent_calls={self._size}. The model was not asked. Try again later, "
            "add workers, or raise `max_wait`.",
            retry_after=max(1.0, self._expected_wait()),
        )


_gates: weakref.WeakKeyDictionary[Client, dict[int, Gate]] = weakref.WeakKeyDictionary()


def gate_of(client: Client, size: int | None) -> Gate:
    """Guards of one quantifier share a gate, so the limit holds if each request makes its own."""
    size = size or client.limits.max_concurrency
    gates = _gates.setdefault(client, {})
    return gates.get(size) or gates.setdefault(size, Gate(size))
