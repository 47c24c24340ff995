"""Giving tools and schemas to the models behind a guard, each in its own provider's way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser, PydanticOutputParser
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.utils.pydantic import is_basemodel_subclass

from uqlm_like.errors import InputError
from uqlm_like.guardrail.report import explain

Model = Runnable[Any, Any]
Demand = Literal["tool_call", "format"]

_TOOL_OPTIONS = ("tools", "tool_choice")
_FORMAT_OPTIONS = ("response_format", "response_schema", "response_json_schema")


def demand_in(options: Mapping[str, Any]) -> Demand | None:
    """The kind of structured reply that a call's options require, if any."""
    if any(options.get(name) not in (None, {"type": "text"}) for name in _FORMAT_OPTIONS):
        return "format"
    choice = options.get("tool_choice")
    mode = choice.get("type") if isinstance(choice, Mapping) else choice
    return "tool_call" if choice and mode not in ("auto", "none") else None


def rebind(
    runnable: Model, change: Callable[[Any], Model], replaces: Sequence[str] = _TOOL_OPTIONS
) -> Model:
    """Apply `change` to each chat model in `runnable`, and leave any other kind of step alone.

    Calling a wrapper's own `bind_tools` would lose its options, config and retries.
    """
    if isinstance(runnable, RunnableWithFallbacks):
        first, *others = [rebind(inner, change, replaces) for inner in runnable.runnables]
        return runnable.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(runnable, RunnableBindingBase):
        bound = rebind(runnable.bound, change, replaces)
        replaced = {*replaces, *getattr(bound, "kwargs", ())}
        kept = {name: value for name, value in runnable.kwargs.items() if name not in replaced}
        return runnable.model_copy(update={"bound": bound, "kwargs": kept})
    if not hasattr(runnable, "bind_tools"):
        return runnable
    try:
        return change(runnable)
    except NotImplementedError as error:
        raise InputError(
            f"{type(runnable).__name__} takes no tools or schemas, and both the guarded model and "
            "a fallback model must. For a fallback without them, pass a function that calls it."
        ) from error


def with_options(fallback: Model, options: Mapping[str, Any]) -> Model:
    """`fallback` with a call's options, such as `stop`, for the chat models in it."""
    shared = {name: value for name, value in options.items() if name != "model"}
    return rebind(fallback, lambda model: model.bind(**shared), replaces=()) if shared else fallback


@dataclass
class Structure:
    """A schema: `bind` asks a model for it, and `parse` then reads any such model's answer."""

    schema: Any
    options: Mapping[str, Any]
    _parsers: list[Sequence[Model]] = field(default_factory=list)

    def bind(self, model: Any) -> Model:
        chain = model.with_structured_output(self.schema, include_raw=True, **self.options)
        if not (isinstance(chain, RunnableSequence) and isinstance(chain.first, RunnableParallel)):
            # This chain hides the unparsed answer, so ask for the schema as a plain tool.
            chain = BaseChatModel.with_structured_output(model, self.schema, include_raw=True)
        self._parsers.append(chain.steps[1:])
        raw: Model = chain.first.steps__["raw"]
        return raw

    def parse(self, given: dict[str, AIMessage], config: RunnableConfig) -> dict[str, Any]:
        """Completes the dictionary of `with_structured_output(include_raw=True)`."""
        message = given["raw"]
        report = message.response_metadata["uq"]
        if has_abstained(message):
            return _outcome(message, None, OutputParserException(explain(report)))
        outcomes = []
        for steps in self._parsers:
            outcome: dict[str, Any] = given
            for step in steps:
                outcome = step.invoke(outcome, config)
            if outcome["parsed"] is not None:
                return outcome
            outcomes.append(outcome)
        if report["decision"] == "fallback" and not message.tool_calls:
            return self._parse_json(message)
        return outcomes[0]

    def parse_or_raise(self, message: AIMessage, config: RunnableConfig) -> Any:
        outcome = self.parse({"raw": message}, config)
        if outcome["parsing_error"] is not None:
            raise outcome["parsing_error"]
        return outcome["parsed"]

    def _parse_json(self, message: AIMessage) -> dict[str, Any]:
        """For a fallback that is not a model, and returned the object itself."""
        is_class = isinstance(self.schema, type) and is_basemodel_subclass(self.schema)
        parser = PydanticOutputParser(pydantic_object=self.schema) if is_class else None
        try:
            return _outcome(message, (parser or JsonOutputParser()).parse(message.text), None)
        except OutputParserException as error:
            return _outcome(message, None, error)


def _outcome(raw: AIMessage, parsed: Any, error: Exception | None) -> dict[str, Any]:
    return {"raw": raw, "parsed": parsed, "parsing_error": error}


def has_abstained(message: AIMessage) -> bool:
    """Whether this guard gave no answer, or the last of a chain of guards that fall back."""
    report = message.response_metadata["uq"]
    while "fallback" in report:
        report = report["fallback"]
    return bool(report["decision"] in ("abstained", "declined"))
