"""The one thread that runs local models, and the queue that batches work for it."""

import asyncio
import contextlib
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")


@functools.cache
def model_thread() -> ThreadPoolExecutor:
    """One thread for all models: each already uses every core, or the whole GPU."""
    return ThreadPoolExecutor(1, thread_name_prefix="uqlm-like-models")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=model_thread.cache_clear)


@dataclass
class Job(Generic[In, Out]):
    """One caller's request and the place for its outcome."""

    request: In
    future: Future[Out] = field(default_factory=Future)

    def finish(self, outcome: Out | Exception) -> None:
        with contextlib.suppress(InvalidStateError):  # the caller has cancelled
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Batcher(Generic[In, Out]):
    """Hands the requests of all callers, in any thread or event loop, to `work` in batches.

    A batch holds the oldest requests, up to a total `size` of `capacity`. `work` finishes each
    job. `linger` is the wait for requests that were sent together to arrive.
    """

    def __init__(
        self,
        work: Callable[[list[Job[In, Out]]], None],
        *,
        capacity: int,
        size: Callable[[In], int] = lambda _: 1,
        linger: float = 0.002,
    ) -> None:
        self._work, self._capacity, self._size, self._linger = work, capacity, size, linger
        self._waiting: deque[Job[In, Out]] = deque()
        self._lock = threading.Lock()
        self._scheduled = False

    def submit(self, requests: Sequence[In]) -> list[Future[Out]]:
        jobs = [Job[In, Out](request) for request in requests]
        with self._lock:
            self._waiting.extend(jobs)
            self._schedule()
        return [job.future for job in jobs]

    async def run(self, requests: Sequence[In]) -> list[Out]:
        futures = [asyncio.wrap_future(future) for future in self.submit(requests)]
        try:
            return await asyncio.gather(*futures)
        finally:
            for future in futures:
                future.cancel()

    def _schedule(self) -> None:
        if self._waiting and not self._scheduled:
            self._scheduled = True
            model_thread().submit(self._run_batch)

    def _take_batch(self) -> list[Job[In, Out]]:
        batch: list[Job[In, Out]] = []
        room = self._capacity
        with self._lock:
            while self._waiting and (not batch or self._size(self._waiting[0].request) <= room):
                job = self._waiting.popleft()
                if not job.future.cancelled():
                    batch.append(job)
                    room -= self._size(job.request)
        return batch

    def _run_batch(self) -> None:
        time.sleep(self._linger)
        batch = self._take_batch()
        try:
            if batch:
                self._work(batch)
        except Exception as error:
            for job in batch:
                job.finish(error)
        finally:
            with self._lock:
                self._scheduled = False
                self._schedule()
