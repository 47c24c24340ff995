"""Making a reply with several choices count once for a caller's usage counters and tracers."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.outputs import ChatGeneration, LLMResult


class _UsageCorrector(BaseCallbackHandler):
    """Leaves a request's usage on its first choice only, and names the model there.

    Each choice carries the usage of the whole request, so LangSmith would count it several times.
    No choice names the model, so LangChain's usage counter would skip the request.
    """

    run_inline = True

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Without this, LangChain would turn each prompt into text for `on_llm_start`."""

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        model = (response.llm_output or {}).get("model_name")
        for place, choice in enumerate(response.generations[0]):
            if isinstance(choice, ChatGeneration):
                if place:
                    choice.message = choice.message.model_copy(update={"usage_metadata": None})
                elif model:
                    choice.message.response_metadata.setdefault("model_name", model)


def counting_once(callbacks: Callbacks) -> Callbacks:
    """`callbacks`, after a handler that corrects the reply's usage before they see it."""
    if not isinstance(callbacks, BaseCallbackManager):
        return [_UsageCorrector(), *(callbacks or ())]
    manager = callbacks.copy()
    manager.handlers.insert(0, _UsageCorrector())
    return manager
