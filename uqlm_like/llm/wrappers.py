"""Finding the chat models inside LangChain's wrappers, with all that the wrappers add to them.

A wrapper hides `agenerate`, the only call that returns several choices, and passes the same
options to fallbacks of any provider. So requests go to the inner models directly.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from uqlm_like.errors import InputError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

Errors = tuple[type[BaseException], ...]

_ANSWER_FORMAT_OPTIONS = {
    "format",
    "ls_structured_output_format",
    "output_config",
    "parallel_tool_calls",
    "response_format",
    "response_json_schema",
    "response_mime_type",
    "response_schema",
    "strict",
    "tool_choice",
    "tool_config",
    "tools",
}


@dataclass(frozen=True)
class Route:
    """One chat model and how its owner wants it called."""

    model: BaseChatModel
    options: Mapping[str, Any]
    config: RunnableConfig
    retry_on: Errors | Callable[[BaseException], bool] = ()
    retry_attempts: int = 1
    fall_back_on: Errors = ()
    """The errors after which the next route is tried."""
    is_fallback: bool = False

    def for_plain_text(self) -> Route:
        """The same model without the caller's tools and answer format."""
        kept = {k: v for k, v in self.options.items() if k not in _ANSWER_FORMAT_OPTIONS}
        return self if len(kept) == len(self.options) else replace(self, options=kept)

    def owner_retries(self, error: BaseException) -> bool:
        return self.retry_on(error) if callable(self.retry_on) else isinstance(error, self.retry_on)


def routes_of(
    llm: Any, config: RunnableConfig | None = None, options: Mapping[str, Any] | None = None
) -> list[Route]:
    """The model in `llm`, then its fallbacks. `config` and `options` are those of one call."""
    # These take most of a second to import, and whoever has a model has imported them already.
    from langchain_core.language_models import BaseChatModel
    from langchain_core.output_parsers import BaseLLMOutputParser
    from langchain_core.runnables import (
        RunnableParallel,
        RunnableSequence,
        RunnableWithFallbacks,
    )
    from langchain_core.runnables.base import RunnableBindingBase
    from langchain_core.runnables.config import merge_configs
    from langchain_core.runnables.configurable import DynamicRunnable
    from langchain_core.runnables.retry import RunnableRetry

    config, options = config or {}, options or {}
    match llm:
        case BaseChatModel():
            return [Route(llm, options, config)]
        case RunnableBindingBase():
            config = merge_configs(llm.config, config)
            config = merge_configs(config, *(make(config) for make in llm.config_factories))
            routes = routes_of(llm.bound, config, {**llm.kwargs, **options})
            if not isinstance(llm, RunnableRetry):
                return routes
            attempts, errors = llm.max_attempt_number, llm.retry_exception_types
            return [replace(route, retry_on=errors, retry_attempts=attempts) for route in routes]
        case RunnableWithFallbacks():
            first, *rest = [r for inner in llm.runnables for r in routes_of(inner, config, options)]
            *earlier, last = [first, *(replace(route, is_fallback=True) for route in rest)]
            errors = llm.exceptions_to_handle
            return [*(replace(r, fall_back_on=r.fall_back_on + errors) for r in earlier), last]
        case DynamicRunnable():
            return routes_of(*llm.prepare(config), options)
        case RunnableSequence():
            branches = llm.first.steps__ if isinstance(llm.first, RunnableParallel) else {}
            routes = routes_of(branches.get("raw", llm.first), config, options)
            only_parses = all(isinstance(step, BaseLLMOutputParser) for step in llm.steps[1:])
            if only_parses or "ls_structured_output_format" in routes[0].options:
                return routes
        case _ if _is_made_for_each_call(llm):
            return routes_of(llm._model(config), config, options)
    raise InputError(
        f"`llm` must be a LangChain chat model, not {type(llm).__name__}. Its bind, with_retry, "
        "with_fallbacks, with_config and with_structured_output forms work too; a chain with "
        "other steps does not, so format the prompts first."
    )


def _is_made_for_each_call(llm: Any) -> bool:
    """What `init_chat_model` returns; by name, as the langchain package may be absent."""
    return type(llm).__name__ == "_ConfigurableModel"


def check_is_chat_model(llm: Any) -> None:
    """Raise unless requests can be made through `llm`, as far as that shows without a config."""
    if not _is_made_for_each_call(llm):
        routes_of(llm)
