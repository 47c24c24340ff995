"""`GuardrailMiddleware`: the guard as middleware for LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage

from uqlm_like.concurrency import run_sync
from uqlm_like.errors import InputError, missing_extra
from uqlm_like.guardrail.model import Guardrail
from uqlm_like.guardrail.policy import Policy
from uqlm_like.guardrail.warm_up import warm_up
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.quantifiers.base import Quantifier

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
except ImportError as error:
    raise missing_extra("GuardrailMiddleware", "agents") from error


class GuardrailMiddleware(AgentMiddleware[Any, Any, Any]):
    """Guards each call of an agent's own model, so `uq` needs none. List it last.

    The options are those of `Guardrail`.
    """

    def __init__(
        self, uq: Quantifier, threshold: float | Certificate | None = None, **options: Any
    ) -> None:
        self.policy = Policy(uq=uq, threshold=threshold, **options)

    def warm_up(self) -> None:
        """Fetch and load the local models now, so that the first call does not wait for them."""
        run_sync(self.awarm_up())

    async def awarm_up(self) -> None:
        """`warm_up`, without blocking the event loop."""
        await warm_up(self.policy, None, has_tools=True)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return _judged(handler(self._guarded(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return _judged(await handler(self._guarded(request)))

    def _guarded(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        guard = Guardrail(**dict(self.policy), llm=request.model)
        guard._rejections = self.policy._rejections  # a retry comes to another `guard`
        return request.override(model=guard)


def _judged(response: ModelResponse[Any]) -> ModelResponse[Any]:
    """Middleware further in can swap the guard for another model. Its answer must not pass."""
    if any(isinstance(m, AIMessage) and "uq" not in m.response_metadata for m in response.result):
        raise InputError(
            "Middleware after GuardrailMiddleware gave an answer that was not scored. "
            "Put GuardrailMiddleware last in the list."
        )
    return response
