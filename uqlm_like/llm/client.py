"""Asking a chat model for answers and samples, within limits and through faults."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from langchain_core.messages import BaseMessage, HumanMessage

from uqlm_like.concurrency import together
from uqlm_like.errors import ModelUnavailableError, RequestFailed, describe
from uqlm_like.evidence import Generation, Usage
from uqlm_like.llm.abilities import Abilities, simpler
from uqlm_like.llm.answers import read_message
from uqlm_like.llm.endings import is_aborted
from uqlm_like.llm.faults import Fault, classify
from uqlm_like.llm.identity import account_key, model_name, reasoning_key
from uqlm_like.llm.limits import Quota, Slots
from uqlm_like.llm.logprob_faults import ONE_HOT
from uqlm_like.llm.providers import Provider, provider_of
from uqlm_like.llm.redaction import redacted
from uqlm_like.llm.request import Ask, configure, private_copy, seed_of, send
from uqlm_like.llm.retries import PROBE_PROMPT, Attempts, Health
from uqlm_like.llm.side_effects import check_messages, check_request
from uqlm_like.llm.streaming import streaming_if_asked
from uqlm_like.llm.wrappers import Route, routes_of
from uqlm_like.settings import Limits

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

T = TypeVar("T")

_MODELS_REMEMBERED = 64
_ALTERNATIVES_TO_CHECK = 2
_TRIES_AT_TEMPERATURE_1 = 3
_ONE_HOT_SAMPLES_THAT_SETTLE_IT = 10
# In characters. A sample hardly ever repeats a longer answer word for word.
_LONGEST_ANSWER_TO_RECUR = 200
_PROBE = Ask(temperature=None, max_tokens=1, purpose="probe")
# LangGraph keeps calls with this tag out of a graph's message stream.
_NOT_FOR_STREAMING = "nostream"


@dataclass
class Bill:
    """The running cost of one row."""

    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Reply:
    generation: Generation
    message: BaseMessage
    greedy: bool


class _Call(NamedTuple):
    """A request that is ready but for its messages."""

    model: BaseChatModel
    keywords: Mapping[str, Any]
    config: RunnableConfig
    greedy: bool


class Client:
    """The limits, and the knowledge about models, that all callers of one quantifier share."""

    def __init__(self, limits: Limits, peers: Mapping[str, Client] | None = None) -> None:
        self.limits = limits
        self.peers = dict(peers or {})
        """By name, each peer's own client, so that a slow peer takes no other model's turn."""
        self.slots = Slots(limits.max_concurrency)
        self.quota = Quota(limits.max_calls_per_min) if limits.max_calls_per_min else None
        self._memory: OrderedDict[Hashable, Any] = OrderedDict()
        self._copies: dict[asyncio.AbstractEventLoop, OrderedDict[Hashable, Any]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self.limits, self.peers)

    def endpoints(
        self,
        llm: Any,
        config: RunnableConfig | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> list[Endpoint]:
        """The model in `llm`, then its fallbacks, ready to be called from the running loop."""
        from langchain_core.runnables import ensure_config

        return [self.endpoint(route) for route in routes_of(llm, ensure_config(config), options)]

    def endpoint(self, route: Route) -> Endpoint:
        check_request(route)
        model, provider = route.model, provider_of(route.model, route.options)
        account = account_key(route)
        manner = (account, provider.name, reasoning_key(route))
        # The values are in the key so that a change to the caller's model is not missed. Entries
        # hold the objects whose ids are in their keys, so that the ids stay theirs.
        values = (model, *(vars(model).get(field) for field in type(model).model_fields))
        state = (provider.name, *map(id, values))
        with self._lock:
            self._copies = {loop: own for loop, own in self._copies.items() if not loop.is_closed()}
            copies = self._copies.setdefault(asyncio.get_running_loop(), OrderedDict())
            copy, _ = _recall(copies, state, lambda: (private_copy(model, provider), values))
            health, _ = _recall(self._memory, account, lambda: (Health(), model))
            abilities, _ = _recall(self._memory, manner, lambda: (Abilities.of(provider), model))
            abilities.begin_run()
        is_seeded = seed_of(model, provider, route.options) is not None
        name = model_name(route)
        return Endpoint(self, route, provider, name, copy, abilities, health, is_seeded)


def _recall(memory: OrderedDict[Hashable, Any], key: Hashable, make: Callable[[], T]) -> T:
    if key not in memory:
        memory[key] = make()
        if len(memory) > _MODELS_REMEMBERED:
            memory.popitem(last=False)
    memory.move_to_end(key)
    value: T = memory[key]
    return value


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
    is_seeded: bool
    _calls: dict[Ask, _Call] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def samples_a_request(self) -> int:
        # A server that seeds all its choices alike would pass one sample off as many.
        one_by_one = self.is_seeded and not self.provider.in_process
        return 1 if one_by_one else self.abilities.most_choices

    def without_fallback(self) -> Endpoint:
        """For requests that no other model can take over, and that so get every retry."""
        if not self.route.fall_back_on:
            return self
        return replace(self, route=replace(self.route, fall_back_on=()))

    def for_plain_text(self) -> Endpoint:
        """The same model without the caller's tools and answer format, for questions of ours."""
        route = self.route.for_plain_text()
        return (self if route is self.route else replace(self, route=route)).without_fallback()

    async def answer(self, messages: list[BaseMessage], ask: Ask, bill: Bill) -> Reply:
        """One reply. The model is asked again if it was aborted or its logprobs are one-hot."""
        # Only its alternatives tell a real logprob of 0 from a placeholder.
        wanted = max(ask.top_logprobs, _ALTERNATIVES_TO_CHECK) if ask.logprobs else 0
        checked = replace(ask, top_logprobs=wanted)
        reply = (await self._finished(messages, checked, bill))[0]
        if is_aborted(reply.generation) and ask.purpose != "answer":
            raise RequestFailed(reply.generation.why_unfinished)
        if reply.generation.logprob_fault == ONE_HOT and ask.temperature == 0:
            reply = await self._with_real_logprobs(reply, messages, checked, bill)
        if wanted == ask.top_logprobs:
            return reply
        return replace(reply, generation=_with_alternatives(reply.generation, ask.top_logprobs))

    async def _finished(self, messages: list[BaseMessage], ask: Ask, bill: Bill) -> list[Reply]:
        """The replies to a request, after one more try for those that the server aborted."""
        replies = await self._negotiate(messages, ask, bill)
        if aborted := [i for i, reply in enumerate(replies) if is_aborted(reply.generation)]:
            with contextlib.suppress(RequestFailed):
                again = await self._negotiate(messages, replace(ask, n=len(aborted)), bill)
                for index, reply in zip(aborted, again, strict=False):
                    replies[index] = reply
        return replies

    async def _with_real_logprobs(
        self, reply: Reply, messages: list[BaseMessage], ask: Ask, bill: Bill
    ) -> Reply:
        """Some servers report probabilities after the temperature, which only 1 leaves as they are.

        A sample at temperature 1 that repeats the answer has the answer's real logprobs.
        """
        answer, abilities = reply.generation, self.abilities
        if answer.is_blank or len(answer.text) > _LONGEST_ANSWER_TO_RECUR:
            return reply
        for number in range(_TRIES_AT_TEMPERATURE_1):
            if abilities.one_hot_samples >= _ONE_HOT_SAMPLES_THAT_SETTLE_IT:
                break
            sampling = replace(ask, temperature=1.0, first_sample=number)
            try:
                sample = (await self._negotiate(messages, sampling, bill))[0].generation
            except RequestFailed:
                break
            is_one_hot = sample.logprob_fault == ONE_HOT
            abilities.one_hot_samples = abilities.one_hot_samples + 1 if is_one_hot else 0
            if sample.tokens and sample.text == answer.text and not sample.is_blank:
                measured = answer.replace(tokens=sample.tokens, logprob_fault=sample.logprob_fault)
                return replace(reply, generation=measured)
            if is_one_hot:
                break
        return reply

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
        failures: list[RequestFailed] = []

        async def spread(numbers: range, step: int) -> None:
            await together(*(fill(numbers[i : i + step]) for i in range(0, len(numbers), step)))

        async def fill(numbers: range) -> None:
            part = replace(ask, first_sample=numbers.start, n=len(numbers))
            try:
                replies = await self._finished(messages, part, bill)
            except RequestFailed as failure:
                failures.append(failure)
                return
            keep({n: reply.generation for n, reply in zip(numbers, replies, strict=False)})
            if rest := numbers[len(replies) :]:
                await spread(rest, len(replies))

        first = ask.first_sample or 0
        await spread(range(first, first + ask.n), self.samples_a_request)
        if failures:
            raise failures[0]

    async def _negotiate(self, messages: list[BaseMessage], ask: Ask, bill: Bill) -> list[Reply]:
        """Make the request, and simplify it while the server refuses something that can go."""
        check_messages(messages)
        async with self.client.slots:
            attempt = full = self.abilities.fit(ask)
            blames_n, failed = False, None
            while True:
                attempts = Attempts(self.route, self.health, [m.content for m in messages])
                try:
                    choices = await attempts.make(partial(self._request, messages, attempt))
                    break
                except Exception as error:
                    fault = attempts.classify(error)
                    # Servers word a refusal of `n` in too many ways to look for it.
                    if attempt.n > 1 and self._may_be_about_n(fault, attempt):
                        # One filtered choice can fail a whole request, which says nothing of `n`.
                        attempt, blames_n = replace(attempt, n=1), fault is not Fault.OTHER
                    elif next_attempt := simpler(full, fault, str(error)):
                        attempt, full, blames_n = next_attempt, next_attempt, False
                    else:
                        failed = error
                        break
            if failed:
                raise await self._failure(failed, attempts, bill)
        self.abilities.learn(ask, attempt if blames_n else replace(attempt, n=ask.n))
        return self._read(messages, choices, attempt, bill)

    def _may_be_about_n(self, fault: Fault, ask: Ask) -> bool:
        if fault is Fault.TRANSIENT:
            return self.health.successes > 0 and ask.n > self.abilities.choices_seen
        return fault in (Fault.REFUSED, Fault.OTHER)

    async def _failure(self, error: Exception, attempts: Attempts, bill: Bill) -> Exception:
        """What to raise for a request that has failed for good, with `error` as its cause."""

        async def probe() -> None:
            choices = await self.for_plain_text()._request([HumanMessage(PROBE_PROMPT)], _PROBE)
            _charge(bill, choices, _PROBE)

        ends_the_run = await attempts.ends_the_run(error, probe)
        error = redacted(error, self.route)
        failure: Exception = RequestFailed(describe(error))
        if ends_the_run:
            failure = ModelUnavailableError(f"The model {self.name!r} cannot be used. {failure}")
        failure.__cause__ = error
        return failure

    def _call(self, ask: Ask) -> _Call:
        key = ask if self.is_seeded or not ask.first_sample else replace(ask, first_sample=0)
        if key not in self._calls:
            from uqlm_like.llm.handlers import counting_once, redacting_errors  # slow to import

            model, keywords = configure(self.model, self.provider, self.route.options, ask)
            config = self.route.config.copy()
            tags = [_NOT_FOR_STREAMING, f"uqlm_like:{ask.purpose}"]
            config["tags"] = [*config.get("tags", ()), *tags]
            if ask.n > 1:
                config["callbacks"] = counting_once(config.get("callbacks"))
            config["callbacks"] = redacting_errors(config.get("callbacks"), self.route)
            is_the_answer = ask.purpose == "answer" and ask.first_sample is None
            if is_the_answer and not self.provider.in_process:
                model = streaming_if_asked(model, self.route.model, config, keywords)
            greedy = ask.temperature == 0 and self.provider.sends_temperature(model, keywords)
            self._calls[key] = _Call(model, keywords, config, greedy)
        return self._calls[key]

    async def _request(self, messages: list[BaseMessage], ask: Ask) -> list[BaseMessage]:
        call = self._call(ask)
        # All waiting for a turn is done before the clock of the timeout starts.
        if limiter := self.route.model.rate_limiter:
            await limiter.aacquire()
        if self.client.quota:
            await self.client.quota.wait()
        started = await self.health.pace.wait()
        limit = None if self.provider.in_process else self.client.limits.timeout
        clock = asyncio.timeout(limit)
        self.health.in_flight.add(clock)
        try:
            async with clock:
                choices = await send(call.model, messages, call.config, call.keywords)
        except Exception as error:
            if clock.expired():
                raise TimeoutError(f"no reply within {limit:g} s") from None
            # Where a fallback takes the overflow, slowing down would only hold it up.
            falls_back = isinstance(error, self.route.fall_back_on)
            if not falls_back and classify(error, sent=messages) is Fault.RATE_LIMITED:
                self.health.pace.limited(started)
            if not (choices := self.provider.salvage(call.model, error, ask.n)):
                raise
        finally:
            self.health.in_flight.remove(clock)
        if not choices:
            raise ConnectionError("the reply held no answer")
        if mark_ending := self.provider.mark_ending:
            mark_ending(call.model, call.keywords, choices[0])
        if ask is not _PROBE:
            self.health.succeeded()
        return choices

    def _marked(self, reply: Generation) -> Generation:
        fills_schema = reply.is_tool_call and "ls_structured_output_format" in self.route.options
        return reply.replace(fills_schema=True) if fills_schema else reply

    def _read(
        self, messages: list[BaseMessage], choices: list[BaseMessage], ask: Ask, bill: Bill
    ) -> list[Reply]:
        _charge(bill, choices, ask)
        greedy = self._call(ask).greedy
        prompt = str(messages[-1].text)
        generations = [self._marked(_generation(choice, ask, prompt)) for choice in choices]
        replies = [Reply(*pair, greedy) for pair in zip(generations, choices, strict=True)]
        # A blocked prompt gets one empty reply whatever was asked for, so it shows nothing.
        if answered := [reply.generation for reply in replies if _is_telling(reply.generation)]:
            texts = [generation for generation in answered if not generation.is_tool_call]
            self.abilities.observe(ask, len(choices), texts)
        return replies


def _charge(bill: Bill, choices: list[BaseMessage], ask: Ask) -> None:
    # With several choices, each carries the usage of the whole request.
    used = getattr(choices[0], "usage_metadata", None) or {}
    bill.usage += Usage(
        requests=1,
        input_tokens=used.get("input_tokens") or 0,
        output_tokens=used.get("output_tokens") or 0,
    ).charged_to(ask.purpose)


def _generation(message: BaseMessage, ask: Ask, prompt: str) -> Generation:
    try:
        return read_message(message, logprobs=ask.logprobs, prompt=prompt)
    except (TypeError, AttributeError, ValueError):  # logprobs in a shape that we do not know
        return read_message(message, logprobs=False, prompt=prompt)


def _is_telling(reply: Generation) -> bool:
    """Whether a reply shows what the model can give, as one does that was merely cut off."""
    return bool(reply.text.strip()) and not reply.refused and not is_aborted(reply)


def _with_alternatives(reply: Generation, count: int) -> Generation:
    """`reply` with no more alternatives than were wanted, since scorers use all that there are."""
    if reply.tokens is None:
        return reply
    listed = reply.tokens.alternatives if count else None
    tokens = reply.tokens.replace(alternatives=listed and tuple(each[:count] for each in listed))
    return reply.replace(tokens=tokens, logprob_fault=reply.logprob_fault if count else None)
