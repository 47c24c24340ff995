"""The one thread that runs local models, and the queue that batches work for it."""

import asyncio
import contextlib
import functools
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")

_caller: ContextVar[int | None] = ContextVar("caller", default=None)


@functools.cache
def model_thread() -> ThreadPoolExecutor:
    """One thread for all models: each already uses every core, or the whole GPU."""
    return ThreadPoolExecutor(1, thread_name_prefix="uqlm-like-models")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=model_thread.cache_clear)


@contextlib.contextmanager
def on_behalf_of(caller: object) -> Iterator[None]:
    """Put all requests made inside in one queue, so that many small ones get no more turns."""
    token = _caller.set(id(caller))
    try:
        yield
    finally:
        _caller.reset(token)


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

    Each caller has a queue, and the queues take turns. Short queues share a batch, up to a total
    `size` of `capacity`. A longer one gets one batch a turn, so a small call never waits for all of
    a large one. `linger` is the wait for requests that were sent together to arrive.

    `work` finishes each job. If it keeps some for later, it returns their total size, and is
    called again once the other models have had their turn.
    """

    def __init__(
        self,
        work: Callable[[list[Job[In, Out]]], int | None],
        *,
        capacity: int,
        size: Callable[[In], int],
        linger: float = 0.002,
    ) -> None:
        self._work, self._capacity, self._size, self._linger = work, capacity, size, linger
        self._queues: OrderedDict[object, deque[Job[In, Out]]] = OrderedDict()
        self._last_served: object = None
        self._in_progress = 0
        self._lock = threading.Lock()
        self._scheduled = False

    def submit(self, requests: Sequence[In]) -> list[Future[Out]]:
        jobs = [Job[In, Out](request) for request in requests]
        if jobs:
            with self._lock:
                self._queues.setdefault(_caller.get() or object(), deque()).extend(jobs)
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
        if (self._queues or self._in_progress) and not self._scheduled:
            self._scheduled = True
            model_thread().submit(self._run_batch)

    def _fits(self, queue: Iterable[Job[In, Out]], room: int) -> bool:
        return all(total <= room for total in accumulate(self._size(job.request) for job in queue))

    def _take_batch(self) -> list[Job[In, Out]]:
        batch: list[Job[In, Out]] = []
        room = self._capacity - self._in_progress
        if self._last_served in self._queues:
            self._queues.move_to_end(self._last_served)
        self._last_served = None
        while self._queues:
            caller, queue = next(iter(self._queues.items()))
            if batch and not self._fits(queue, room):
                break
            # A request that is larger than the capacity runs alone.
            while queue and (room == self._capacity or self._size(queue[0].request) <= room):
                job = queue.popleft()
                if not job.future.cancelled():
                    batch.append(job)
                    room -= self._size(job.request)
                    self._last_served = caller
            if queue:
                break
            del self._queues[caller]
            self._last_served = None
        return batch

    def _run_batch(self) -> None:
        if not self._in_progress:
            time.sleep(self._linger)
        with self._lock:
            batch = self._take_batch()
        in_progress = None
        try:
            if batch or self._in_progress:
                in_progress = self._work(batch)
        except Exception as error:
            for job in batch:
                job.finish(error)
        finally:
            with self._lock:
                self._in_progress, self._scheduled = in_progress or 0, False
                self._schedule()
