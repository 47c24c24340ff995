"""Getting the greedy answer and the samples."""

from dataclasses import dataclass

from langchain_core.messages import BaseMessage, SystemMessage

from uqlm_like.collectors.draft import Draft, Plan
from uqlm_like.concurrency import together
from uqlm_like.errors import InputError, ModelUnavailableError, NoLogprobsError, Unscorable, UQError
from uqlm_like.evidence import LOGPROB_NEEDS, Evidence, Generation, Need
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.prompts import messages_of
from uqlm_like.llm.request import Ask
from uqlm_like.settings import Settings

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
            "logprobs, such as ChatOpenAI on Chat Completions, ChatOllama or LocalChatModel."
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


@dataclass(frozen=True)
class Generator:
    settings: Settings

    def messages(self, evidence: Evidence) -> list[BaseMessage]:
        system = [SystemMessage(self.settings.system_prompt)] if self.settings.system_prompt else []
        return [*system, *messages_of(evidence)]

    async def fill(self, draft: Draft, plan: Plan) -> None:
        """Fetch the answer and the samples that are missing, side by side.

        A fallback takes over a whole row: one model's samples say nothing about another's answer.
        """
        before = draft.evidence
        draws = plan.tops_up or before.answer is None or Need.SAMPLES in before.failures
        wanted = plan.num_samples if draws else 0
        if not draft.endpoints or (before.answer is not None and wanted <= len(before.samples)):
            return
        messages = self.messages(before)
        if sum(len(message.text) for message in messages) > MOST_PROMPT_CHARACTERS:
            too_long = Unscorable(
                f"the prompt is longer than {MOST_PROMPT_CHARACTERS:,} characters"
            )
            draft.record("answer" if before.answer is None else Need.SAMPLES, too_long)
            return
        while True:
            endpoint, *others = draft.endpoints
            is_open = before.answer is None
            fallbacks = [other for other in others if is_open and not _shortfall(other, plan)]
            draft.endpoints = [endpoint if fallbacks else endpoint.without_fallback(), *fallbacks]
            try:
                failure = await self._attempt(draft, plan, messages, wanted)
            except ModelUnavailableError as outage:
                if not _falls_back(draft.endpoints[0], outage):
                    raise
            else:
                if not _falls_back(draft.endpoints[0], failure):
                    return
            draft.endpoints, draft.message = fallbacks, None
            draft.update(answer=None, greedy=None, samples=(), samples_asked=0, failures={})

    async def _attempt(
        self, draft: Draft, plan: Plan, messages: list[BaseMessage], wanted: int
    ) -> Unscorable | None:
        """Returns the failure, if any, that left the row without an answer or without samples."""
        draft.update(
            model=draft.evidence.model if draft.evidence.answer else draft.endpoints[0].name
        )
        steps = []
        if draft.evidence.answer is None:
            steps.append(self._answer(draft, plan, messages))
        if wanted > len(draft.evidence.samples):
            steps.append(self._samples(draft, plan, messages, wanted))
        failures = await together(*steps)
        return next(filter(None, failures), None)

    async def _answer(
        self, draft: Draft, plan: Plan, messages: list[BaseMessage]
    ) -> Unscorable | None:
        endpoint = draft.endpoints[0]
        ask = Ask(
            temperature=0.0,
            logprobs=plan.asks(Need.LOGPROBS) or plan.asks(Need.TOP_LOGPROBS),
            top_logprobs=self.settings.top_k_logprobs if plan.asks(Need.TOP_LOGPROBS) else 0,
            hidden_state=plan.asks(Need.HIDDEN_STATE),
        )
        try:
            reply = await endpoint.answer(messages, ask, draft.bill)
        except Unscorable as failure:
            draft.record("answer", failure)
            return failure
        draft.message = reply.message
        draft.record("answer", None)
        draft.keep(answer=reply.generation, greedy=reply.greedy)
        if ask.logprobs and reply.generation.is_tool_call:
            draft.record(Need.LOGPROBS, Unscorable("a tool call comes without token probabilities"))
        _check_reply(endpoint, plan)
        return None

    async def _samples(
        self, draft: Draft, plan: Plan, messages: list[BaseMessage], wanted: int
    ) -> Unscorable | None:
        endpoint, earlier = draft.endpoints[0], draft.evidence.samples
        first = max(draft.evidence.samples_asked, len(earlier))
        ask = Ask(
            temperature=self.settings.sampling_temperature,
            n=wanted - len(earlier),
            logprobs=plan.asks(Need.SAMPLE_LOGPROBS),
            first_sample=first,
            purpose="sample",
        )
        draft.update(samples_asked=first + ask.n)
        drawn: dict[int, Generation] = {}

        def keep(samples: dict[int, Generation]) -> None:
            drawn.update(samples)
            in_order = [*earlier, *(drawn[number] for number in sorted(drawn))]
            draft.evidence = draft.evidence.with_samples(in_order)
            draft.keep()

        failure = None
        try:
            await endpoint.sample(messages, ask, draft.bill, keep)
        except Unscorable as error:
            failure = error
        draft.record(Need.SAMPLES, failure)
        _check_reply(endpoint, plan)
        return None if draft.evidence.samples else failure


def _check_reply(endpoint: Endpoint, plan: Plan) -> None:
    # A fallback that falls short costs one row its score, and is passed over from then on.
    if not endpoint.route.is_fallback:
        check_abilities(endpoint, plan)


def _falls_back(endpoint: Endpoint, failure: Exception | None) -> bool:
    return failure is not None and isinstance(failure.__cause__, endpoint.route.fall_back_on)
