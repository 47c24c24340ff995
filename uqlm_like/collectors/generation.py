"""Getting the greedy answer and the samples."""

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.setup import Plan, Setup
from uqlm_like.concurrency import together
from uqlm_like.errors import InputError, ModelUnavailableError, NoLogprobsError, Unscorable, UQError
from uqlm_like.evidence import Evidence, Generation
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.endings import is_aborted
from uqlm_like.llm.fingerprint import model_key
from uqlm_like.llm.request import Ask
from uqlm_like.needs import LOGPROB_NEEDS, Need
from uqlm_like.reuse import Key, differences, satisfies

MOST_PROMPT_CHARACTERS = 4_000_000


def check_abilities(endpoint: Endpoint, plan: Plan) -> None:
    """Raise if the model is known not to give what the plan needs."""
    if shortfall := _shortfall(endpoint, plan):
        raise shortfall


def _shortfall(endpoint: Endpoint, plan: Plan) -> UQError | None:
    needs = plan.needs if plan.generates else plan.needs & {Need.SAMPLE_LOGPROBS}
    model = repr(endpoint.name)
    if endpoint.provider.name != endpoint.name:
        model += f" through {endpoint.provider.name}"
    if needs & LOGPROB_NEEDS and endpoint.abilities.gives_logprobs is False:
        return NoLogprobsError(
            f"The scorers need logprobs, and {model} gives none. Use BlackBoxUQ, or scorers that "
            "read text only (semantic_entropy, entailment, p_true), or a model that gives "
            "logprobs, such as ChatOpenAI on Chat Completions, ChatOllama or LocalChatModel. A "
            'reasoning model may give them only with reasoning_effort="none".'
        )
    if Need.TOP_LOGPROBS in needs and endpoint.abilities.gives_top_logprobs is False:
        return NoLogprobsError(
            f"The scorers need each token's alternatives (top_logprobs), and {model} gives none. "
            "Use sequence_probability or min_probability, which do without."
        )
    if Need.HIDDEN_STATE in needs and not endpoint.provider.supports("hidden_state"):
        return InputError(
            f"p_ik reads hidden states, which {endpoint.name!r} does not give. Use LocalChatModel, "
            "or features without the probe."
        )
    return None


def samples_to_draw(evidence: Evidence, plan: Plan) -> int:
    draws = plan.tops_up or evidence.answer is None or Need.SAMPLES in evidence.failures
    return max(0, plan.num_samples - len(evidence.samples)) if draws else 0


def _key(setup: Setup, endpoint: Endpoint, *settings: str) -> Key:
    place = id(endpoint.route.model), endpoint.name

    def make() -> Key:
        model = setup.once(("model", place), lambda: model_key("model", endpoint.route))
        return model | setup.settings.key("system_prompt", *settings)

    return setup.once((place, settings), make)


def _samples_key(setup: Setup, endpoint: Endpoint) -> Key:
    return _key(setup, endpoint, "sampling_temperature")


def check_same_model(evidence: Evidence, setup: Setup) -> None:
    """Raise if the row would get samples from another model than the one that it has them from."""
    endpoints = setup.endpoints_for(evidence)
    if not (endpoints and evidence.keys and samples_to_draw(evidence, setup.plan)):
        return
    wanted = _samples_key(setup, endpoints[0])
    for piece in ("answer", "samples")[: 1 + bool(evidence.samples)]:
        if not satisfies(stored := evidence.keys.get(piece, {}), wanted):
            raise InputError(
                f"These rows come from {stored.get('model', 'another run')!r}, and samples from "
                f"{endpoints[0].name!r} would differ in their {differences(stored, wanted)[0]}. "
                "One model's samples say nothing about another's answer, so draw them as the rows "
                "were drawn, or generate the answers anew."
            )


def ready_to_retry(evidence: Evidence, setup: Setup) -> Evidence:
    """A row without its aborted answer, and without samples that another model drew for it."""
    if evidence.model and evidence.answer and is_aborted(evidence.answer) and setup.endpoints:
        evidence = evidence.with_piece("answer", None, None)
    if evidence.answer is None and evidence.samples and setup.endpoints:
        wanted = _samples_key(setup, setup.endpoints[0])
        if not satisfies(evidence.keys.get(Need.SAMPLES, {}), wanted):
            return evidence.replace(samples=(), samples_lost=0, keys={}, failures={})
    return evidence


async def generate(draft: Draft, plan: Plan) -> None:
    """Fetch the answer and the samples that are missing, concurrently.

    A fallback takes over a whole row: one model's samples say nothing about another's answer.
    """
    before = draft.evidence
    if not draft.endpoints or (before.answer is not None and not samples_to_draw(before, plan)):
        return
    messages = draft.setup.messages(before)
    if sum(len(message.text) for message in messages) > MOST_PROMPT_CHARACTERS:
        too_long = Unscorable(f"the prompt is longer than {MOST_PROMPT_CHARACTERS:,} characters")
        draft.record("answer" if before.answer is None else Need.SAMPLES, too_long)
        return
    while True:
        endpoint, *others = draft.endpoints
        is_open = before.answer is None
        fallbacks = [other for other in others if is_open and not _shortfall(other, plan)]
        draft.endpoints = [endpoint if fallbacks else endpoint.without_fallback(), *fallbacks]
        try:
            failure = await _attempt(draft, plan, messages)
        except ModelUnavailableError as outage:
            if not falls_back(draft.endpoints[0], outage):
                raise
        else:
            if not falls_back(draft.endpoints[0], failure):
                return
        draft.endpoints, draft.message = fallbacks, None
        draft.update(answer=None, greedy=None, keys={}, failures={})
        draft.update(samples=(), samples_asked=0, samples_lost=0)


async def _attempt(draft: Draft, plan: Plan, messages: list[BaseMessage]) -> Unscorable | None:
    """Returns the failure, if any, that left the row without an answer or without samples."""
    steps = []
    if draft.evidence.answer is None:
        draft.update(model=draft.endpoints[0].name)
        steps.append(_answer(draft, plan, messages))
    if count := samples_to_draw(draft.evidence, plan):
        steps.append(_samples(draft, plan, messages, count))
    return next(filter(None, await together(*steps)), None)


async def _answer(draft: Draft, plan: Plan, messages: list[BaseMessage]) -> Unscorable | None:
    endpoint, lists_alternatives = draft.endpoints[0], plan.asks(Need.TOP_LOGPROBS)
    ask = Ask(
        temperature=0.0,
        logprobs=plan.asks(Need.LOGPROBS) or lists_alternatives,
        top_logprobs=draft.setup.settings.top_k_logprobs if lists_alternatives else 0,
        hidden_state=plan.asks(Need.HIDDEN_STATE),
    )
    try:
        reply = await endpoint.answer(messages, ask, draft.bill)
    except Unscorable as failure:
        draft.record("answer", failure)
        return failure
    draft.message = reply.message
    draft.record("answer", None)
    key = _key(draft.setup, endpoint, *["top_k_logprobs"] * lists_alternatives)
    draft.evidence = draft.evidence.with_piece("answer", reply.generation, key)
    draft.keep(greedy=reply.greedy)
    if ask.logprobs and reply.generation.is_tool_call:
        draft.record(Need.LOGPROBS, Unscorable("a tool call comes without token probabilities"))
    _check_reply(endpoint, plan)
    return None


async def _samples(
    draft: Draft, plan: Plan, messages: list[BaseMessage], count: int
) -> Unscorable | None:
    endpoint, earlier = draft.endpoints[0], draft.evidence.samples
    first = max(draft.evidence.samples_asked, len(earlier))
    ask = Ask(
        temperature=draft.setup.settings.sampling_temperature,
        n=count,
        logprobs=plan.asks(Need.SAMPLE_LOGPROBS),
        first_sample=first,
        purpose="sample",
    )
    draft.update(samples_asked=first + count, samples_lost=0)
    drawn: dict[int, Generation] = {}
    failure = None

    def keep(samples: dict[int, Generation]) -> None:
        nonlocal failure
        for number, sample in samples.items():
            if is_aborted(sample):
                failure = Unscorable(sample.why_unfinished)
            else:
                drawn[number] = sample
        in_order = (*earlier, *(drawn[number] for number in sorted(drawn)))
        key = _samples_key(draft.setup, endpoint)
        draft.evidence = draft.evidence.with_piece(Need.SAMPLES, in_order, key)
        draft.keep()

    try:
        await endpoint.sample(messages, ask, draft.bill, keep)
    except Unscorable as error:
        failure = error
    if failure:
        draft.update(samples_lost=count - len(drawn))
    if failure and draft.evidence.samples:
        lost = f"{count - len(drawn)} of {len(earlier) + count} samples are missing: {failure}"
        draft.record(Need.SAMPLES, Unscorable(lost))
    else:
        draft.record(Need.SAMPLES, failure)
    _check_reply(endpoint, plan)
    return None if draft.evidence.samples else failure


def _check_reply(endpoint: Endpoint, plan: Plan) -> None:
    # A fallback that falls short costs one row its score, and is passed over from then on.
    if not endpoint.route.is_fallback:
        check_abilities(endpoint, plan)


def falls_back(endpoint: Endpoint, failure: Exception | None) -> bool:
    return failure is not None and isinstance(failure.__cause__, endpoint.route.fall_back_on)
