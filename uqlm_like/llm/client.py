"""Asking a chat model for answers and samples, within limits and through faults."""

from __future__ import annotations

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.messages import BaseMessage
from pydantic import SecretStr
from tenacity import AsyncRetrying

from uqlm_like.concurrency import together
from uqlm_like.errors import ModelUnavailableError, RequestFailed, describe
from uqlm_like.evidence import Generation, Usage
from uqlm_like.llm.abilities import Abilities, simpler
from uqlm_like.llm.answers import calls_tools, read_message
from uqlm_like.llm.faults import Fault, classify
from uqlm_like.llm.limits import Quota, Slots
from uqlm_like.llm.providers import Provider, provider_of
from uqlm_like.llm.request import Ask, configure, private_copy, send
from uqlm_like.llm.retries import Attempts, Health
from uqlm_like.llm.wrappers import Route, routes_of
from uqlm_like.settings import Limits

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

T = TypeVar("T")

_MODELS_REMEMBERED = 64
# LangGraph keeps calls with this tag out of a graph's message stream.
_NOT_FOR_STREAMING = "nostream"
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


@dataclass
class Bill:
    """The running cost of one row."""

    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Reply:
    generation: Generation
    message: BaseMessage
    greedy: bool


class Client:
    """The limits, and the knowledge about models, that all callers of one quantifier share."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.slots = Slots(limits.max_concurrency)
        self.quota = Quota(limits.max_calls_per_min) if limits.max_calls_per_min else None
        self._memory: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self.limits,)

    def endpoints(
        self,
        llm: Any,
        config: RunnableConfig | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> list[Endpoint]:
        """The model in `llm`, then its fallbacks, ready to be called from the running loop."""
        from langchain_core.runnables import ensure_config

        return [self._endpoint(route) for route in routes_of(llm, ensure_config(config), options)]

    def _endpoint(self, route: Route) -> Endpoint:
        model, provider = route.model, provider_of(route.model, route.options)
        name = model_name(route)
        address = [getattr(model, key, None) for key in ("openai_api_base", "base_url", "endpoint")]
        # A model without a name of its own can be told from another only by identity.
        identity = id(model) if name == type(model).__name__ else name
        key = (provider.name, identity, str(address))
        abilities, health = self._recall(key, lambda: (Abilities.of(provider), Health()))
        # The values are in the key so that a change to the caller's model is not missed, and
        # the entry holds them so that their ids stay theirs.
        values = (model, *(vars(model).get(field) for field in type(model).model_fields))
        state = (asyncio.get_running_loop(), *map(id, values))
        _, copy = self._recall(state, lambda: (values, private_copy(model, provider)))
        return Endpoint(self, route, provider, name, copy, abilities, health)

    def _recall(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._memory:
                self._memory[key] = make()
                if len(self._memory) > _MODELS_REMEMBERED:
                    self._memory.popitem(last=False)
            self._memory.move_to_end(key)
            value: T = self._memory[key]
            return value


def model_name(route: Route) -> str:
    """What to record as the model that gave an answer."""
    own = vars(route.model)
    names = [own.get(key) for key in ("deployment_name", "model_name", "model", "model_id")]
    candidates = (route.options.get("model"), *names, type(route.model).__name__)
    return next(name for name in candidates if name and isinstance(name, str))


@dataclass(frozen=True)
class Endpoint:
    """One chat model, as one run calls it.

    A failure raises `RequestFailed`, or `ModelUnavailableError` where all rows would meet it.
    """

    client: Client
    route: Route
    provider: Provider
    name: str
    model: BaseChatModel
    abilities: Abilities
    health: Health

    def for_plain_text(self) -> Endpoint:
        """The same model without the caller's tools and answer format, for questions of ours."""
        kept = {k: v for k, v in self.route.options.items() if k not in _ANSWER_FORMAT_OPTIONS}
        return replace(self, route=replace(self.route, options=kept))

    async def answer(self, messages: list[BaseMessage], ask: Ask, bill: Bill) -> Reply:
        return (await self._negotiate(messages, ask, bill))[0]

    async def sample(
        self,
        messages: list[BaseMessage],
        ask: Ask,
        bill: Bill,
        keep: Callable[[dict[int, Generation]], None],
    ) -> None:
        """Draw `ask.n` samples in as few requests as the model allows.

        `keep` gets each request's samples by number, so they survive a later `RequestFailed`.
        """
        first, end = ask.first_sample or 0, (ask.first_sample or 0) + ask.n
        step = self.abilities.most_choices
        failures: list[RequestFailed] = []

        async def fill(start: int, count: int) -> None:
            try:
                part = replace(ask, first_sample=start, n=count)
                replies = (await self._negotiate(messages, part, bill))[:count]
                keep(dict(enumerate((reply.generation for reply in replies), start)))
                if len(replies) < count:
                    rest = replace(ask, first_sample=start + len(replies), n=count - len(replies))
                    await self.sample(messages, rest, bill, keep)
            except RequestFailed as failure:
                failures.append(failure)

        await together(*(fill(start, min(step, end - start)) for start in range(first, end, step)))
        if failures:
            raise failures[0]

    async def _negotiate(self, messages: list[BaseMessage], ask: Ask, bill: Bill) -> list[Reply]:
        """Make the request, and simplify it while the server refuses something that can go."""
        async with self.client.slots:
            attempt = worth_remembering = first = self.abilities.fit(ask)
            while True:
                attempts = Attempts(self.route, self.health)
                try:
                    retrying = AsyncRetrying(retry=attempts.should_retry, wait=attempts.wait)
                    replies: list[Reply] = await retrying(self._request, messages, attempt, bill)
                except Exception as error:
                    fault = classify(error)
                    if (next_attempt := simpler(attempt, fault, str(error))) is None:
                        raise self._failure(
                            error, attempts.dooms_the_run(fault, id(messages))
                        ) from error
                    # One filtered choice can fail a whole request, which says nothing about `n`.
                    n = next_attempt.n if fault is Fault.REFUSED else worth_remembering.n
                    attempt, worth_remembering = next_attempt, replace(next_attempt, n=n)
                else:
                    self.abilities.learn(first, worth_remembering)
                    return replies

    def _failure(self, error: Exception, dooms_the_run: bool) -> Exception:
        fields = vars(self.route.model).values()
        keys = [value.get_secret_value() for value in fields if isinstance(value, SecretStr)]
        reason = describe(error, [key for key in keys if len(key) >= 8])
        if dooms_the_run:
            return ModelUnavailableError(f"The model {self.name!r} cannot be used. {reason}")
        return RequestFailed(reason)

    async def _request(self, messages: list[BaseMessage], ask: Ask, bill: Bill) -> list[Reply]:
        model, keywords = configure(self.model, self.provider, self.route.options, ask)
        config = self.route.config.copy()
        config["tags"] = [*config.get("tags", ()), _NOT_FOR_STREAMING, f"uqlm_like:{ask.purpose}"]
        # All waiting for a turn is done before the clock of the timeout starts.
        if limiter := self.route.model.rate_limiter:
            await limiter.aacquire()
        if self.client.quota:
            await self.client.quota.wait()
        started = await self.health.pace.wait()
        limit = None if self.provider.in_process else self.client.limits.timeout
        try:
            async with asyncio.timeout(limit) as clock:
                choices = await send(model, self.provider, messages, config, keywords)
        except Exception as error:
            if clock.expired():
                raise TimeoutError(f"no reply within {limit:g} s") from None
            if classify(error) is Fault.RATE_LIMITED:
                self.health.pace.limited(started)
            raise
        if not choices:
            raise ConnectionError("the reply held no answer")
        self.health.succeeded()
        # With several choices, each carries the usage of the whole request.
        used = getattr(choices[0], "usage_metadata", None) or {}
        bill.usage += Usage(
            requests=1,
            input_tokens=used.get("input_tokens") or 0,
            output_tokens=used.get("output_tokens") or 0,
        )
        greedy = ask.temperature == 0 and self.provider.sends_temperature(model, keywords)
        replies = [Reply(read_message(m, logprobs=ask.logprobs), m, greedy) for m in choices]
        self._observe(ask, replies)
        return replies

    def _observe(self, ask: Ask, replies: list[Reply]) -> None:
        """Learn what the server left out without saying so."""
        if len(replies) < ask.n:
            self.abilities.most_choices = len(replies)
        texts = [
            r.generation for r in replies if not (r.generation.is_blank or calls_tools(r.message))
        ]
        if ask.logprobs and texts and not self.abilities.gives_logprobs:
            self.abilities.gives_logprobs = any(text.tokens for text in texts)
