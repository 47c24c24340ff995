"""Running coroutines side by side, and from synchronous code."""

import asyncio
import concurrent.futures
import functools
import os
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
)
from typing import Any, Concatenate, ParamSpec, TypeVar

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

_WIND_DOWN_SECONDS = 2


async def _cancel(tasks: Iterable["asyncio.Future[Any]"]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def together(*steps: Awaitable[T]) -> list[T]:
    """Like `asyncio.gather`, but one step's error stops the others."""
    if len(steps) == 1:
        return [await steps[0]]
    tasks = [asyncio.ensure_future(step) for step in steps]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        await _cancel(tasks)
        raise


async def _aiter(items: Iterable[T] | AsyncIterable[T]) -> AsyncGenerator[T]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item


async def as_finished(
    work: Callable[[int, T], Coroutine[Any, Any, R]],
    items: Iterable[T] | AsyncIterable[T],
    window: int,
) -> AsyncGenerator[R]:
    """`work(index, item)` for each item, as they finish, at most `window` ahead of the reader.

    When some work raises, the rest is cancelled and all that had finished comes first. When
    `items` raises, the work already begun is seen through first.
    """
    finished: asyncio.Queue[asyncio.Task[Any]] = asyncio.Queue()
    running: set[asyncio.Task[Any]] = set()
    room = asyncio.Semaphore(window)

    def start(step: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(step)
        running.add(task)
        task.add_done_callback(finished.put_nowait)
        return task

    async def feed() -> None:
        index = 0
        async for item in _aiter(items):
            await room.acquire()
            start(work(index, item))
            index += 1
            await asyncio.sleep(0)  # starting a whole window at once would stall the loop

    feeder = start(feed())
    try:
        while running:
            task = await finished.get()
            running.remove(task)
            if task is feeder:
                continue
            if error := task.exception():
                await _cancel(running)
                for other in running - {feeder}:
                    if not other.cancelled() and not other.exception():
                        yield other.result()
                raise error
            room.release()
            yield task.result()
        feeder.result()
    finally:
        await _cancel(running)


@functools.cache
def _background_loop() -> asyncio.AbstractEventLoop:
    """One lasting loop for all synchronous calls, so that their connections stay usable."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="uqlm-like-loop", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_background_loop.cache_clear)


def run_sync(step: Coroutine[Any, Any, T]) -> T:
    """Wait for a coroutine from synchronous code, whether or not this thread runs a loop.

    An interrupt cancels it, and takes over the `partial_result` that the cancellation carried.
    """
    if threading.current_thread().name == "uqlm-like-loop":
        step.close()
        raise RuntimeError("A _sync method was called from inside another; await the async form.")
    ending: concurrent.futures.Future[BaseException] = concurrent.futures.Future()

    async def watched() -> T:
        try:
            return await step
        except (KeyboardInterrupt, SystemExit) as error:  # these would stop the shared loop
            ending.set_result(error)
            raise asyncio.CancelledError from None
        except BaseException as error:
            ending.set_result(error)
            raise

    pending = asyncio.run_coroutine_threadsafe(watched(), _background_loop())
    try:
        return pending.result()
    except concurrent.futures.CancelledError:
        raise ending.result(_WIND_DOWN_SECONDS) from None
    except BaseException as interrupt:
        if pending.cancel() and concurrent.futures.wait([ending], _WIND_DOWN_SECONDS).done:
            vars(interrupt).update(vars(ending.result()))
        raise


def iterate_sync(items: AsyncGenerator[T]) -> Iterator[T]:
    """The items of an async generator, for synchronous code."""

    async def step() -> list[T]:
        async for item in items:
            return [item]
        return []

    try:
        while found := run_sync(step()):
            yield found[0]
    finally:
        if items.ag_frame is not None and not items.ag_running:  # type: ignore[attr-defined]
            run_sync(items.aclose())


def sync_form(
    method: Callable[Concatenate[T, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[T, P], R]:
    """The blocking twin of an async method, with the same signature."""

    @functools.wraps(method)
    def blocking(self: T, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = run_sync(getattr(self, method.__name__)(*args, **kwargs))
        return result

    blocking.__name__ += "_sync"
    return blocking
