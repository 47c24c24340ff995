"""Who hears what of a guarded call.

Streams hear only the guard's own run, with the usage of all its requests. Tracers and usage
counters hear each request as a child run, and then the guard's run without usage.
"""

import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler, BaseRunManager, CallbackManager, Callbacks
from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers._streaming import _StreamingCallbackHandler, _V2StreamingCallbackHandler

from uqlm_like.llm.handlers import ErrorRedactor

Manager = TypeVar("Manager", bound=BaseRunManager)

_PROVIDER_USAGE = ("token_usage", "usage")


def _is_a_stream(handler: BaseCallbackHandler) -> bool:
    """True of the handlers behind astream_events, astream_log and LangGraph's streams."""
    return isinstance(handler, _StreamingCallbackHandler | _V2StreamingCallbackHandler)


def is_streamed(run: BaseRunManager | None) -> bool:
    """Whether a stream of events or of a graph's messages is listening to this run."""
    return run is not None and any(map(_is_a_stream, run.handlers))


@contextlib.contextmanager
def ambient(config: RunnableConfig) -> Iterator[None]:
    """Make `config` the one that LangChain falls back on and merges into others."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


class InnerCalls(ErrorRedactor):
    """The requests behind one guarded call: their config, their usage, and how the answer's failed.

    Run them under `ambient(config)`, or a wrapped model would merge the streams back in.
    """

    def __init__(self, run: BaseRunManager | None) -> None:
        super().__init__()
        self.usage: UsageMetadata | None = None
        self.answer_error: Exception | None = None
        self._lock = threading.Lock()
        outer = run.inheritable_handlers if run else []
        handlers = [self, *(handler for handler in outer if not _is_a_stream(handler))]
        manager = CallbackManager(handlers, handlers.copy(), run.run_id if run else None)
        if run:
            manager.add_tags(run.inheritable_tags)
            # These describe the guard, and each request has its own.
            inherited = run.inheritable_metadata.items()
            manager.add_metadata({k: v for k, v in inherited if not k.startswith("ls_")})
        self.config = ensure_config({"callbacks": manager})
        self.config.pop("run_id", None)
        self.config.pop("run_name", None)

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        for choices in response.generations:
            chats = [choice for choice in choices if isinstance(choice, ChatGeneration)]
            if chats and (used := getattr(chats[0].message, "usage_metadata", None)):
                with self._lock:
                    self.usage = add_usage(self.usage, used)

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        super().on_llm_error(error, **kwargs)  # a fallback's requests pass no other redactor
        if "uqlm_like:answer" in (kwargs.get("tags") or ()):
            self.answer_error = error if isinstance(error, Exception) else None


def split_off_counters(run: Manager, own: Callbacks) -> Manager:
    """Move the handlers that heard the requests themselves out of `run`, into a twin of it.

    `own` are the guard's local callbacks, which hear nothing of its child runs.
    """
    local = own if isinstance(own, list) else own.handlers if own else []
    twin, everyone = copy.copy(run), run.handlers
    run.handlers = [handler for handler in everyone if handler in local or _is_a_stream(handler)]
    twin.handlers = [handler for handler in everyone if handler not in run.handlers]
    return twin


def without_usage(message: AIMessage) -> LLMResult:
    """The end of the guard's run, for those who have counted its requests already."""
    details = {k: v for k, v in message.response_metadata.items() if k not in _PROVIDER_USAGE}
    bare = message.model_copy(update={"usage_metadata": None, "response_metadata": details})
    return LLMResult(generations=[[ChatGeneration(message=bare)]])
