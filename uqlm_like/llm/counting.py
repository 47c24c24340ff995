"""Making a reply with several choices count once for a caller's usage counters and tracers."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, Callbacks
from langchain_core.outputs import ChatGeneration, LLMResult


class _Mender(BaseCallbackHandler):
    """Each choice carries the whole request's usage, which LangSmith adds up, and none names the
    model, so that LangChain's usage counter skips the request.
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
    """`callbacks`, behind a handler that mends the reply before they hear of it."""
    if not isinstance(callbacks, BaseCallbackManager):
        return [_Mender(), *(callbacks or ())]
    manager = callbacks.copy()
    manager.handlers.insert(0, _Mender())
    return manager
