"""Calling a model that has no async client, without the limits of the event loop's own pool.

That pool has few threads, so requests would time out in its queue, and one that hangs would keep
the program from ending.
"""

import asyncio
import contextvars
import inspect
import threading
from concurrent.futures import Future
from typing import Any

from uqlm_like.llm.limits import Slots

# A tokenizer cannot be used from two threads at once, and the cores are busy with one call.
_THIS_MACHINE = Slots(1)


async def generate_in_thread(
    model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **keywords: Any
) -> Any:
    """Stands in for `BaseChatModel._agenerate`."""
    outcome: Future[Any] = Future()
    if "run_manager" in inspect.signature(model._generate).parameters:
        keywords["run_manager"] = run_manager and run_manager.get_sync()

    def call() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(model._generate(messages, stop=stop, **keywords))
            except StopIteration as error:  # a future cannot carry it
                outcome.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[call], daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def generate_in_turn(
    model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **keywords: Any
) -> Any:
    """The same, one call at a time, for a model that runs in this process."""
    async with _THIS_MACHINE:
        return await generate_in_thread(model, messages, stop, run_manager, **keywords)
