"""Checking a caller's prompts and answers, and turning them into evidence."""

import operator
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any, SupportsIndex

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.pieces import first_samples
from uqlm_like.errors import InputError, describe
from uqlm_like.evidence import Evidence, Generation
from uqlm_like.llm.answers import read_message, read_text
from uqlm_like.llm.prompts import in_order, is_missing, is_one_prompt, open_evidence
from uqlm_like.llm.sdk_replies import is_sdk_reply, messages_in
from uqlm_like.text import cached_if_short

_ANSWER_TYPES = (str, int, float, BaseMessage)
# Samples often repeat, and equal ones then share a record, which is read once.
_read_plain_text = cached_if_short(read_text)


def each_row(build: Callable[..., Evidence], *columns: Iterable[Any]) -> list[Evidence]:
    rows = []
    for index, cells in enumerate(zip(*columns, strict=True)):
        try:
            rows.append(build(*cells))
        except InputError as problem:
            raise InputError(f"Row {index} cannot be used: {problem}.") from problem
    return rows


def each_prompt(prompts: Any) -> Iterable[Any]:
    return [prompts] if is_one_prompt(prompts) else in_order(prompts, "prompts")


def from_prompts(prompts: Any) -> list[Evidence]:
    """One bad prompt stops the call, before anything is paid for."""
    return each_row(open_evidence, each_prompt(prompts))


def from_answers(
    prompts: Any, responses: Any, samples: Any, logprobs: Any, sample_logprobs: Any
) -> list[Evidence]:
    """Evidence from the arguments of `score`."""
    if _is_one_reply(responses):
        responses = [responses]
        if isinstance(samples, list | tuple) and all(map(_is_one_reply, samples)):
            samples = [samples]
    samples = [samples] if is_sdk_reply(samples) else samples
    responses = list(in_order(responses, "responses"))

    def column(name: str, values: Any) -> list[Any]:
        cells = [None] * len(responses) if values is None else list(in_order(values, name))
        if len(cells) != len(responses):
            raise InputError(f"There are {len(responses)} responses but {len(cells)} {name}.")
        return cells

    return each_row(
        given_evidence,
        column("prompts", None if prompts is None else each_prompt(prompts)),
        responses,
        column("sampled_responses", samples),
        column("logprobs_results", logprobs),
        column("sampled_logprobs_results", sample_logprobs),
    )


def _is_one_reply(value: Any) -> bool:
    return isinstance(value, str | BaseMessage) or is_sdk_reply(value)


def at_most(evidence: list[Evidence], num_samples: object) -> list[Evidence]:
    """`evidence` without the samples beyond `num_samples`, if that is a count."""
    if not isinstance(num_samples, SupportsIndex) or operator.index(num_samples) < 1:
        return evidence
    return [first_samples(row, operator.index(num_samples)) for row in evidence]


def given_evidence(
    prompt: Any, response: Any, samples: Any, logprobs: Any = None, sample_logprobs: Any = None
) -> Evidence:
    """The evidence of one row whose answer the caller already has."""
    response, samples = _unpacked(response, samples)
    sample_logprobs = (
        [None] * len(samples) if is_missing(sample_logprobs) else list(sample_logprobs)
    )
    if len(sample_logprobs) != len(samples):
        raise InputError(f"it has {len(samples)} samples but logprobs for {len(sample_logprobs)}")
    has_prompt = not is_missing(prompt) and not (isinstance(prompt, str) and not prompt.strip())
    evidence = open_evidence(prompt) if has_prompt else Evidence(prompt="")
    return evidence.replace(
        answer=given_generation(response, logprobs, evidence.prompt),
        samples=tuple(map(given_generation, samples, sample_logprobs, repeat(evidence.prompt))),
    )


def _unpacked(response: Any, samples: Any) -> tuple[Any, list[Any]]:
    """The answer and its samples, with an SDK's replies taken apart into their choices."""
    answer, *other_choices = messages_in(response)
    if is_missing(samples):
        return answer, other_choices
    replies = [samples] if is_sdk_reply(samples) else in_order(samples, "its sampled_responses")
    unpacked = []
    for reply in replies:
        # An answer among its own samples would always have one that agrees with it.
        is_same = bool(other_choices) and type(reply) is type(response) and reply == response
        unpacked += other_choices if is_same else messages_in(reply)
    return answer, unpacked or other_choices


def given_generation(answer: Any, logprobs: Any, prompt: str) -> Generation:
    if type(answer) is str and logprobs is None:
        return _read_plain_text(answer)
    if is_missing(answer):
        return Generation(text="")
    if not isinstance(answer, _ANSWER_TYPES) and not hasattr(answer, "item"):
        order = " (`score` takes prompts, responses, sampled_responses)" * isinstance(answer, list)
        raise InputError(
            "an answer is a string or a message, or a reply from the OpenAI, Anthropic or LiteLLM "
            f"SDK, not {answer!r:.60}{order}"
        )
    logprobs = None if is_missing(logprobs) else logprobs
    try:
        if not isinstance(answer, BaseMessage):
            return read_text(str(answer), logprobs)
        if logprobs is not None:
            details = {**answer.response_metadata, "logprobs": logprobs}
            answer = answer.model_copy(update={"response_metadata": details})
        return read_message(answer, prompt=prompt)
    except (TypeError, AttributeError) as error:
        raise InputError(
            "logprobs are a list with a dictionary {'token': ..., 'logprob': ...} for each token "
            f"({describe(error)})"
        ) from error
