"""`Quantifier`: a recipe and a model, with the ways to start a run."""

from __future__ import annotations

import contextlib
import copy
import warnings
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from uqlm_like.collectors.setup import ChatModel, Plan, Setup
from uqlm_like.concurrency import run_sync, sync_form
from uqlm_like.engine.gathering import OnRow, gather_result
from uqlm_like.engine.given import check_given
from uqlm_like.engine.provenance import Provenance
from uqlm_like.engine.recipe import MOST_SAMPLES, Recipe
from uqlm_like.engine.run import Run
from uqlm_like.engine.stored import comparison_in, comparison_of
from uqlm_like.engine.warm_up import warm_up
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.learn.adaptive import adaptive_for
from uqlm_like.learn.stopping import Goal
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.llm.client import Client
from uqlm_like.llm.prompts import Prompt, open_evidence
from uqlm_like.llm.wrappers import check_is_chat_model
from uqlm_like.needs import Need
from uqlm_like.quantifiers import inputs
from uqlm_like.quantifiers.documents import Documents, rows_with_documents, stream_with_documents
from uqlm_like.quantifiers.peers import (
    check_can_ask,
    check_certified_peers,
    warn_if_own_peer,
    with_peer_responses,
)
from uqlm_like.quantifiers.sampling import sampling_for, warn_if_uncertified
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.judges import judges_of
from uqlm_like.scorers.scoring import Scoring
from uqlm_like.settings import Compare, Sampling, Settings
from uqlm_like.storage import PathLike

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable, RunnableConfig


class Quantifier:
    """Scores a chat model's answers. It keeps no state of a run, so any callers may share one.

    Make one through `BlackBoxUQ` or another subclass, which builds the recipe from its options.
    """

    threshold: float | Certificate | None = None
    """The threshold that a fitted ensemble was tuned or saved with."""

    def __init__(self, llm: ChatModel | None, recipe: Recipe, client: Client) -> None:
        if llm is not None:
            check_is_chat_model(llm)
        if recipe.resources.settings.compare == "whole":
            recipe = recipe.comparing("whole")
        warn_if_own_peer(llm, recipe.resources.peers)
        self.llm, self._recipe, self._client = llm, recipe.with_peers(), client

    @property
    def recipe(self) -> Recipe:
        return self._recipe

    @property
    def client(self) -> Client:
        """The limits on requests, which all callers of this object share."""
        return self._client

    @property
    def scoring(self) -> Scoring:
        return self.recipe.scoring

    @property
    def settings(self) -> Settings:
        return self.recipe.resources.settings

    @property
    def sampling(self) -> Sampling:
        return self.recipe.sampling

    @property
    def scorers(self) -> list[str]:
        """The names of the score columns."""
        return [scorer.name for scorer in self.scoring.scorers]

    @property
    def columns(self) -> list[str]:
        """All the columns of a result's `to_df()`."""
        return self.scoring.columns

    @property
    def takes_documents(self) -> bool:
        return Need.SOURCE_CHECKS in self.scoring.needs

    def _usable(self, documents: Any) -> Any:
        """Documents that no scorer reads would leave a false sense of safety."""
        if documents is not None and not self.takes_documents:
            raise InputError(
                'No scorer here reads `documents`. Use GroundedUQ, or the scorer "groundedness".'
            )
        return documents

    def __repr__(self) -> str:
        return f"{type(self).__name__}(scorers={self.scorers})"

    def keeping(self, compare: Compare | None, labels: Sequence[str] = ()) -> Self:
        """This object for work that was stored with that comparison, unless it names its own."""
        twin = copy.copy(self)
        twin._recipe = self.recipe.keeping(compare, labels)
        return twin

    def resuming(self, checkpoint: PathLike | None) -> Self:
        """This object with the comparison of a checkpoint's rows, unless it names its own."""
        return self if checkpoint is None else self.keeping(comparison_in(checkpoint))

    @property
    def peer_names(self) -> tuple[str, ...]:
        """The peers whose answers the confidence is made from."""
        return self.scoring.vote.names if self.scoring.vote else ()

    @property
    def given_peer_names(self) -> tuple[str, ...] | None:
        """Whose answers a list of `peer_responses` holds, in order. None if none are read."""
        return self.peer_names

    def with_given_peers(self, names: Iterable[str]) -> Self:
        """This object for rows that bring the answers of these peers with them."""
        twin = copy.copy(self)
        twin._recipe = self.recipe.with_peers(names)
        return twin

    async def generate_and_score(
        self,
        prompts: Iterable[Prompt] | Prompt,
        num_responses: int | None = None,
        show_progress_bars: bool | None = None,
        *,
        documents: Documents | None = None,
        adaptive: bool | None = None,
        threshold: float | Certificate | None = None,
        config: RunnableConfig | None = None,
        on_row: OnRow | None = None,
        checkpoint: PathLike | None = None,
    ) -> UQResult:
        """Answer each prompt, and score the answer.

        Whatever ends the run early, an interrupt included, carries the finished rows as its
        `partial_result`.

        Args:
            prompts: Strings, `PromptValue`s or lists of messages; or just one of these.
            num_responses: Samples a prompt, where a scorer uses samples. By default 5, or as
                many as a fitted ensemble was fitted on. With `peers`, 0 asks the peers only.
            show_progress_bars: By default, on long work in a terminal or a notebook.
            documents: For `groundedness`, a list of strings or `Document`s for each prompt. They
                are not sent to the model. By default, the sources are those in the prompt.
            adaptive: Make `num_responses` a ceiling, and draw samples only while they matter.
            threshold: With `adaptive`, stop as soon as accepting or rejecting at it is settled.
            config: LangChain's callbacks, tags and configurable values, for every request.
            on_row: Called with each row as it finishes.
            checkpoint: A file that keeps what was paid for. The same call carries on from it.
        """
        evidence = rows_with_documents(inputs.from_prompts(prompts), self._usable(documents))
        uq = self.resuming(checkpoint)
        run = uq.start(num_responses, adaptive=adaptive, threshold=threshold, config=config)
        return await gather_result(run, evidence, show_progress_bars, on_row, checkpoint)

    async def score(
        self,
        prompts: Iterable[Prompt] | Prompt | None = None,
        responses: Iterable[Any] | None = None,
        sampled_responses: Iterable[Iterable[Any]] | None = None,
        logprobs_results: Iterable[Any] | None = None,
        sampled_logprobs_results: Iterable[Iterable[Any]] | None = None,
        *,
        documents: Documents | None = None,
        peer_responses: Iterable[Any] | None = None,
        num_responses: int | None = None,
        show_progress_bars: bool | None = None,
        config: RunnableConfig | None = None,
        on_row: OnRow | None = None,
        checkpoint: PathLike | None = None,
    ) -> UQResult:
        """Score answers that you already have, as strings or messages.

        An answer's logprobs are a list of `{"token", "logprob", "top_logprobs"}`, as OpenAI gives
        them. Without `sampled_responses`, `num_responses` samples are drawn from `llm`.
        `peer_responses` has other models' answers for each row, as a list or a dictionary by name.
        """
        if responses is None:
            raise InputError("`score` needs `responses`. To generate them, use generate_and_score.")
        evidence = inputs.from_answers(
            prompts, responses, sampled_responses, logprobs_results, sampled_logprobs_results
        )
        evidence = rows_with_documents(evidence, self._usable(documents))
        evidence = with_peer_responses(evidence, peer_responses, self.given_peer_names)
        evidence = inputs.at_most(evidence, num_responses)
        run = self.resuming(checkpoint).start_on(evidence, num_responses, config)
        return await gather_result(run, evidence, show_progress_bars, on_row, checkpoint)

    async def rescore(
        self,
        result: Iterable[Row | Evidence],
        num_responses: int | None = None,
        *,
        show_progress_bars: bool | None = None,
        config: RunnableConfig | None = None,
        on_row: OnRow | None = None,
    ) -> UQResult:
        """Score earlier rows with this object's scorers, fetching only the evidence they lack.

        The rows keep their other score columns. Rows whose request failed are tried again, and
        with `num_responses`, each row is topped up or cut to that many samples. New requests use
        the system prompt and the temperature that the rows were generated with.
        """
        earlier = list(result)
        evidence = [item.evidence if isinstance(item, Row) else item for item in earlier]
        origin = Provenance.of(result)
        uq = self.keeping(*comparison_of(result if origin else earlier))
        kept_origin = origin and origin.without_columns_of(uq.scoring.scorers)
        outdated = origin.panels.keys() - kept_origin.panels if origin and kept_origin else set()
        evidence = inputs.at_most(evidence, num_responses)
        run = uq.start_on(evidence, num_responses, config, kept_origin)

        def with_earlier_columns(row: Row) -> Row:
            old = earlier[row.index]
            if not isinstance(old, Row):
                return row
            kept = {name: score for name, score in old.scores.items() if name not in outdated}
            pieces = (Need.SUPPORT, Need.SOURCE_CHECKS, Need.PEERS)
            is_same = all(row.evidence.piece(n) is old.evidence.piece(n) for n in pieces)
            if is_same and run.plan.needs.isdisjoint(pieces):
                row = row.replace(claims=old.claims, refined=old.refined)
            return row.replace(scores=kept | row.scores)

        return await gather_result(
            run, evidence, show_progress_bars, on_row, None, with_earlier_columns
        )

    generate_and_score_sync = sync_form(generate_and_score)
    score_sync = sync_form(score)
    rescore_sync = sync_form(rescore)

    async def stream(
        self,
        prompts: Iterable[Prompt] | AsyncIterable[Prompt] | Prompt,
        num_responses: int | None = None,
        *,
        documents: Documents | AsyncIterable[Any] | None = None,
        adaptive: bool | None = None,
        threshold: float | Certificate | None = None,
        config: RunnableConfig | None = None,
    ) -> AsyncGenerator[Row]:
        """Yield rows as they finish, reading only a little ahead in `prompts`.

        `row.index` is the prompt's position. A prompt that cannot be used fails its own row.
        """
        source = stream_with_documents(prompts, self._usable(documents))
        run = self.start(num_responses, adaptive=adaptive, threshold=threshold, config=config)
        async with contextlib.aclosing(run.rows(source)) as rows:
            async for row in rows:
                yield row

    def warm_up(self) -> None:
        """Fetch and load the local models now, so that the first call does not wait for them.

        It sends no request to a chat model. In async code, such as a server's start-up, await
        `awarm_up` instead.
        """
        run_sync(self.awarm_up())

    async def awarm_up(self) -> None:
        """`warm_up`, without blocking the event loop."""
        await warm_up(Setup(self.recipe.resources, self.plan(), self.client, self.llm))

    def as_runnable(
        self, num_responses: int | None = None, adaptive: bool | None = None
    ) -> Runnable[Any, Row]:
        """This object as a LangChain step from a prompt to its scored row.

        A row that could not be scored has NaN confidence, so test `row.confidence >= threshold`.
        """
        from langchain_core.runnables import RunnableLambda

        if self.llm is None:
            raise InputError(f"A chain step needs a model: {type(self).__name__}(llm=...).")
        self.plan(num_responses)

        async def ascore(prompt: Prompt, config: RunnableConfig) -> Row:
            evidence = open_evidence(prompt)
            run = self.start(num_responses, adaptive=adaptive, config=config)
            await run.prepare()
            return (await run.score(0, evidence)).row

        def score(prompt: Prompt, config: RunnableConfig) -> Row:
            return run_sync(ascore(prompt, config))

        return RunnableLambda(score, afunc=ascore, name=type(self).__name__)

    def __call__(self, prompt: Prompt, config: RunnableConfig | None = None) -> Row:
        """Score one prompt. This is what makes `template | uq` a chain."""
        return self.generate_and_score_sync([prompt], config=config)[0]

    def __or__(self, step: Any) -> Runnable[Any, Any]:
        return self.as_runnable().pipe(step)

    def plan(self, num_responses: int | None = None) -> Plan:
        """What a run collects for each prompt, at most."""
        return self.recipe.plan(num_responses)

    def start(
        self,
        num_responses: int | None = None,
        *,
        adaptive: bool | None = None,
        threshold: float | Certificate | None = None,
        config: RunnableConfig | None = None,
        llm: ChatModel | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Run:
        """A run on the current event loop, for those who build on the engine.

        `llm` takes the place of this object's model, and `options` are bound to it.
        """
        llm = self.llm if llm is None else llm
        if llm is None:
            raise InputError(
                f"Generating answers needs a model: {type(self).__name__}(llm=...). "
                "uqlm_like.LocalChatModel() runs on this machine and needs no key."
            )
        check_can_ask(self.recipe)
        uq = self._certified_by(threshold) if isinstance(threshold, Certificate) else self
        sampling = sampling_for(self.sampling, num_responses, adaptive, threshold)
        plan = uq.plan(sampling.num_responses)
        if plan.num_samples and threshold is None:
            warn_if_uncertified(self.threshold, sampling.replace(num_responses=plan.num_samples))
        setup = Setup(uq.recipe.resources, plan, self.client, llm, config=config, options=options)
        run = Run(setup, uq.scoring.for_samples(sampling.num_responses))
        if plan.num_samples and sampling.adaptive:
            return _in_rounds(run, Goal.of(plan.num_samples, threshold))
        return run

    def _certified_by(self, certificate: Certificate) -> Self:
        check_certified_peers(certificate, self.peer_names)
        uq = self.keeping(certificate.compare)
        if certificate.compare not in (None, uq.settings.compare):
            warnings.warn(
                f'The certificate was made with compare="{certificate.compare}", so it promises '
                f'nothing about scores with compare="{uq.settings.compare}". Certify again.',
                stacklevel=4,
            )
        return uq

    def start_on(
        self,
        evidence: Sequence[Evidence],
        num_responses: int | None = None,
        config: RunnableConfig | None = None,
        origin: Provenance | None = None,
    ) -> Run:
        """A run over given evidence, once it is clear that what is missing can be fetched."""
        # This object's own peers take the place of those that an earlier run asked.
        keeps_all = not self.recipe.resources.peers
        answers = (pair for row in evidence for pair in (row.peers or {}).items())
        names = dict.fromkeys(name for name, peer in answers if keeps_all or not peer.key)
        return self.with_given_peers(names)._start_on(evidence, num_responses, config, origin)

    def _start_on(
        self,
        evidence: Sequence[Evidence],
        num_responses: int | None,
        config: RunnableConfig | None,
        origin: Provenance | None,
    ) -> Run:
        most_given = min(MOST_SAMPLES, max((len(row.samples) for row in evidence), default=0))
        count = (most_given or None) if num_responses is None else num_responses
        can_ask = self.llm is not None and all(row.prompt or row.messages for row in evidence)
        draws = can_ask and (num_responses is not None or not most_given)
        # Rows that stopped at different counts are scored as forecasts again, unless topped up.
        forecast = origin.sampling if origin and origin.sampling.adaptive else None
        if forecast and num_responses is None:
            count, draws = forecast.num_responses, False
        peers_only = self.scoring.for_samples(0)
        was_peers_only = origin is not None and origin.confidence == peers_only.description
        if count is None and peers_only.vote and (was_peers_only or not can_ask):
            count = 0
        plan = replace(self.plan(count), generates=False, tops_up=draws)
        if plan.num_samples and not origin:
            warn_if_uncertified(self.threshold, Sampling(num_responses=plan.num_samples))
        lasting = origin.lasting_settings(evidence, plan.needs) if origin else {}
        resources = self.recipe.with_settings(**lasting).resources
        setup = Setup(resources, plan, self.client, self.llm, can_ask, config)
        run = Run(setup, self.scoring if count is None else self.scoring.for_samples(count))
        if forecast and not draws and plan.num_samples:
            goal = replace(Goal.from_sampling(forecast), ceiling=plan.num_samples)
            run = _in_rounds(run, goal)
        check_given(run, evidence)
        return replace(run, continues=origin)


def _in_rounds(run: Run, goal: Goal) -> Run:
    """A run with adaptive sampling, whose early rounds may read other scorers than its last."""
    stopping = adaptive_for(run.scoring, goal)
    needs, judges = run.plan.needs | needs_of(stopping.scorers), judges_of(stopping.scorers)
    plan = replace(run.plan, needs=needs, judges=tuple(judges.values()))
    return replace(run, setup=replace(run.setup, plan=plan), stopping=stopping)
