"""Callback handlers that correct what a caller's tracers and usage counters are about to hear."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.outputs import ChatGeneration, LLMResult

from uqlm_like.llm.redaction import cleaner, redacted
from uqlm_like.llm.wrappers import Route


class FirstHandler(BaseCallbackHandler):
    """A handler that has finished before the next one starts."""

    run_inline = True

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Without this, LangChain would turn each prompt into text for `on_llm_start`."""


class _UsageCorrector(FirstHandler):
    """Leaves a request's usage on its first choice only, and names the model there.

    Each choice carries the usage of the whole request, so LangSmith would count it several times.
    No choice names the model, so LangChain's usage counter would skip the request.
    """

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        model = (response.llm_output or {}).get("model_name")
        for place, choice in enumerate(response.generations[0]):
            if isinstance(choice, ChatGeneration):
                if place:
                    choice.message = choice.message.model_copy(update={"usage_metadata": None})
                elif model:
                    choice.message.response_metadata.setdefault("model_name", model)


class ErrorRedactor(FirstHandler):
    """Removes credentials from a request's error, and from the reply that comes with it."""

    def __init__(self, route: Route | None = None) -> None:
        self._route = route

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        if not isinstance(error, Exception):
            return
        clean = cleaner(error, self._route)
        redacted(error, self._route)
        for choices in getattr(kwargs.get("response"), "generations", ()):
            for choice in choices:
                choice.message.response_metadata = clean(choice.message.response_metadata)


def counting_once(callbacks: Callbacks) -> Callbacks:
    """`callbacks`, after a handler that corrects the reply's usage before they see it."""
    return _ahead_of(callbacks, _UsageCorrector())


def redacting_errors(callbacks: Callbacks, route: Route) -> Callbacks:
    """`callbacks`, after a handler that redacts an error before they see it."""
    return _ahead_of(callbacks, ErrorRedactor(route))


def _ahead_of(callbacks: Callbacks, first: BaseCallbackHandler) -> Callbacks:
    if not isinstance(callbacks, BaseCallbackManager):
        return [first, *(callbacks or ())]
    manager = callbacks.copy()
    manager.handlers.insert(0, first)
    return manager
