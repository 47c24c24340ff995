"""Limits on requests that hold across all the threads and event loops that share them."""

import asyncio
import contextlib
import math
import threading
from collections import deque

_SHORTEST_SLEEP = 0.001


def now() -> float:
    """The clock by which the running loop sleeps. It is the same in all loops."""
    return asyncio.get_running_loop().time()


class Slots:
    """A first-come, first-served semaphore that is not tied to one event loop."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._lock = threading.RLock()

    async def __aenter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = asyncio.get_running_loop().create_future()
            self._waiting.append(turn)
        try:
            await turn
        except BaseException:
            with self._lock:
                if turn in self._waiting:
                    self._waiting.remove(turn)
                else:
                    self._release()  # the slot had just been handed to us
            raise

    async def __aexit__(self, *_: object) -> None:
        self._release()

    def _release(self) -> None:
        with self._lock:
            while self._waiting:
                turn = self._waiting.popleft()
                with contextlib.suppress(RuntimeError):  # its loop has closed
                    turn.get_loop().call_soon_threadsafe(_wake, turn)
                    return
            self._free += 1


def _wake(turn: "asyncio.Future[None]") -> None:
    if not turn.done():
        turn.set_result(None)


class Quota:
    """At most `calls` requests start in any minute."""

    def __init__(self, calls: float) -> None:
        # A fractional quota, as from dividing one among workers, stretches the minute instead.
        self._starts: deque[float] = deque(maxlen=max(1, int(calls)))
        self._period = 60 * max(1, int(calls)) / calls
        self._lock = threading.Lock()

    async def wait(self) -> None:
        while True:
            with self._lock:
                is_full = len(self._starts) == self._starts.maxlen
                delay = self._starts[0] + self._period - now() if is_full else 0
                if delay <= 0:
                    self._starts.append(now())
                    return
            await asyncio.sleep(delay)


class Pace:
    """Spaces requests at the rate that a server has shown it will take.

    There is no spacing until a 429. Each 429 sets the rate to what the server accepted in the
    last second. Each success raises it: a little while the 429 is fresh, so that it stays close
    to the limit, and then by ever more, so that a stray 429 is soon forgotten.
    """

    _SLOWEST = 1.0
    _GAIN_A_SUCCESS = 0.25
    _MEMORY = 1.5
    _FORGET_AFTER = 60.0

    def __init__(self) -> None:
        self._rate = math.inf
        self._last_start = self._last_limited = -math.inf
        self._accepted: deque[float] = deque()
        self._lock = threading.Lock()

    async def wait(self) -> float:
        """Wait for this request's turn, and return the time at which it starts."""
        while True:
            with self._lock:
                start = now()
                if start - self._last_limited > self._FORGET_AFTER:
                    self._rate = math.inf
                delay = self._last_start + 1 / self._rate - start
                if delay < _SHORTEST_SLEEP:
                    # Counted from when it was due, so that a late wake-up costs no throughput.
                    self._last_start = start + delay if delay > -1 / self._rate else start
                    self._accepted.append(start)
                    self._expire(start)
                    return start
            await asyncio.sleep(min(delay, 0.1))

    def succeeded(self) -> None:
        with self._lock:
            calm = min(now() - self._last_limited, self._FORGET_AFTER)
            self._rate += self._GAIN_A_SUCCESS * max(1, calm**2)

    def limited(self, started: float) -> None:
        with self._lock:
            with contextlib.suppress(ValueError):  # it has expired
                self._accepted.remove(started)
            self._last_limited = now()
            self._expire(self._last_limited)
            # A burst that arrived late has left our last second before it leaves the server's.
            recent = sum(start >= self._last_limited - 1 for start in self._accepted)
            self._rate = max(self._SLOWEST, recent, len(self._accepted) / self._MEMORY)

    def _expire(self, moment: float) -> None:
        while self._accepted and self._accepted[0] < moment - self._MEMORY:
            self._accepted.popleft()
