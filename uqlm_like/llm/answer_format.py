"""Giving one model the tools and the schema that another was bound to, whatever their providers."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from uqlm_like.errors import InputError
from uqlm_like.evidence import Generation
from uqlm_like.llm.answers import calls_as_text
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.wrappers import Route, routes_of

Json = dict[str, Any]

_SCHEMA_OPTIONS = (
    "response_format",
    "response_json_schema",
    "response_schema",
    "format",
    "output_config",
)
# The keys under which providers put a schema, a tool, or the name of the tool that must be called.
_AROUND_A_SCHEMA = ("format", "textFormat", "structure", "jsonSchema", "json_schema", "schema")
_AROUND_A_NAME = ("function", "tool", "name")
_UNNAMED_SCHEMA = "Answer"


@dataclass(frozen=True)
class AnswerFormat:
    """What a model may or must answer with, in no provider's words."""

    tools: tuple[Json, ...] = ()
    tool_choice: str | None = None
    """"any", "none" or a tool's name. None leaves the choice to the model."""
    schema: Json | None = None
    is_json: bool = False

    @classmethod
    def of(cls, route: Route) -> "AnswerFormat":
        """Tools that only one provider has, such as its web search, are left out."""
        fields = vars(route.model)
        options = {**fields, **(fields.get("model_kwargs") or {}), **route.options}
        asked = (route.options.get("ls_structured_output_format") or {}).get("schema")
        formats = [options.get(name) for name in _SCHEMA_OPTIONS]
        schema = next(filter(None, map(_schema_in, [asked, *formats])), None)
        is_json = "json" in formats or {"type": "json_object"} in formats
        listed = options.get("tools")
        tools = tuple(_functions_in(listed)) if isinstance(listed, list | tuple) else ()
        if schema and _names(tools) == {schema["title"]}:  # the tool only carries the schema
            tools = ()
        return cls(
            tools, _choice_in(options.get("tool_choice")) if tools else None, schema, is_json
        )

    def is_met_by(self, other: "AnswerFormat") -> bool:
        """Whether a model that is bound to `other` can give the same answers."""
        fields = [(each.schema or {}).get("properties", {}).keys() for each in (self, other)]
        return (
            _names(self.tools) <= _names(other.tools)
            and self.tool_choice in (None, other.tool_choice)
            and (self.schema is None or (other.schema is not None and fields[0] == fields[1]))
            and self.is_json <= (other.is_json or other.schema is not None)
        )

    def bound_to(self, model: Any) -> Route:
        """Raises `NotImplementedError` for a model that takes no tools or schemas."""
        route = Route(model, {}, {})
        if self.schema:
            route = routes_of(model.with_structured_output(self.schema, include_raw=True))[0]
        elif self.is_json:  # the prompt asks for JSON too, so a model without the mode can do it
            with contextlib.suppress(Exception):
                route = routes_of(model.with_structured_output(None, method="json_mode"))[0]
        if not self.tools:
            return route
        # Where the schema is a tool, it becomes one among the others.
        is_a_tool = self.schema is not None and "tools" in route.options
        tools = [*self.tools, *[self.schema] * is_a_tool]
        choice = self.tool_choice or ("any" if is_a_tool else None)
        bound = routes_of(model.bind_tools(tools, **{"tool_choice": choice} if choice else {}))[0]
        return bound if is_a_tool else replace(bound, options={**route.options, **bound.options})

    def marked(self, reply: Generation) -> Generation:
        """`reply`, marked if it calls the one tool among several that stands for the schema."""
        if not (self.schema and reply.is_tool_call):
            return reply
        names = [call["name"] for call in json.loads(reply.text)]
        return reply.replace(fills_schema=names == [self.schema["title"]])


def formatted_like(route: Route, other: Route) -> Route:
    """`route` with the tools, the schema and the stop sequences that are bound to `other`.

    A model that its owner has bound to the same tools or schema is left as it is.
    """
    if stop := other.options.get("stop"):
        route = replace(route, options={"stop": stop, **route.options})
    wanted = AnswerFormat.of(other)
    if wanted.is_met_by(AnswerFormat.of(route)):
        return route
    try:
        bound = wanted.bound_to(route.model)
    except NotImplementedError:
        raise InputError(
            f"{model_name(route)!r} takes no tools or schemas, so it cannot answer as "
            f"{model_name(other)!r} is asked to. Choose a peer that does."
        ) from None
    options = {**route.for_plain_text().options, **bound.options}
    return replace(route, model=bound.model, options=options)


def in_form_of(answer: Generation, reply: Generation) -> Generation:
    """`reply` as a tool call if `answer` is one, and as JSON if not, where they fill a schema.

    Some providers fill a schema by calling a tool of its name, and others write the JSON as text.
    """
    call = answer if answer.is_tool_call else reply
    if reply.is_blank or reply.is_tool_call == answer.is_tool_call or not call.fills_schema:
        return reply
    try:
        [filled] = json.loads(call.text)
        if call is reply:
            return Generation(text=json.dumps(filled["args"], ensure_ascii=False))
        text = calls_as_text([filled | {"args": json.loads(reply.text)}])
    except (ValueError, RecursionError):
        return reply
    return Generation(text=text, is_tool_call=True, fills_schema=True)


def _names(tools: tuple[Json, ...]) -> set[str]:
    return {tool["function"]["name"] for tool in tools}


def _functions_in(tools: Any) -> Iterator[Json]:
    """The tools that the caller runs, in OpenAI's form, which every `bind_tools` takes."""
    from langchain_core.utils.function_calling import convert_to_openai_tool

    for tool in tools:
        if not isinstance(tool, Mapping):
            if callable(tool) or hasattr(tool, "args_schema"):
                yield convert_to_openai_tool(tool)
        elif "function_declarations" in tool:
            yield from _functions_in(tool["function_declarations"])
        elif tool.get("type") in (None, "function") or "input_schema" in tool:
            function = {k: v for k, v in tool.get("function", tool).items() if k != "type"}
            if function.keys() & {"name", "toolSpec"}:
                function.pop("strict", None)  # not every provider knows it
                yield convert_to_openai_tool(function)


def _schema_in(value: Any, name: str = _UNNAMED_SCHEMA) -> Json | None:
    """The JSON schema, with a title, in a class, a tool or a provider's option."""
    from langchain_core.utils.function_calling import convert_to_json_schema

    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, type):
        return convert_to_json_schema(value)
    if not isinstance(value, Mapping):
        return None
    if "properties" in value or value.get("type") in ("object", "array"):
        return {"title": name, **value}
    if inner := next((value[key] for key in _AROUND_A_SCHEMA if key in value), None):
        return _schema_in(inner, value.get("name", name))
    return next(map(convert_to_json_schema, _functions_in([value])), None)


def _choice_in(choice: Any) -> str | None:
    if isinstance(choice, Mapping):
        named = next((choice[key] for key in _AROUND_A_NAME if key in choice), None)
        return _choice_in(named or choice.get("type") or next(iter(choice), None))
    if choice in (True, "required"):
        return "any"
    return choice if isinstance(choice, str) and choice != "auto" else None
