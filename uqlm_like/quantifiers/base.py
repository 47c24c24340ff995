"""What the public classes share: their options, and the ways to start a run."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from uqlm_like.collectors.collector import Collector
from uqlm_like.collectors.draft import Plan
from uqlm_like.collectors.meaning import Comparer
from uqlm_like.concurrency import sync_form
from uqlm_like.errors import InputError
from uqlm_like.evidence import WHITE_BOX_NEEDS, Evidence, Need
from uqlm_like.learn.posterior import Posterior
from uqlm_like.learn.stopping import Adaptive, Goal, Rule
from uqlm_like.learn.thresholds import Certificate, Sampling
from uqlm_like.llm.answers import Postprocessor
from uqlm_like.llm.client import Client, Endpoint
from uqlm_like.llm.prompts import Prompt
from uqlm_like.llm.wrappers import check_is_chat_model
from uqlm_like.quantifiers import inputs
from uqlm_like.quantifiers.engine import Run
from uqlm_like.quantifiers.gathering import OnRow, gather_result
from uqlm_like.quantifiers.members import Member, scorers_of, seat_of
from uqlm_like.quantifiers.planning import (
    MOST_SAMPLES,
    check_askable,
    check_given,
    plan_for,
    sampling_for,
    warn_if_uncertified,
)
from uqlm_like.quantifiers.provenance import Provenance, name_of
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.base import columns_for, needs_of
from uqlm_like.scorers.judges import judges_of
from uqlm_like.scorers.scoring import Scoring, WeightedMean
from uqlm_like.scorers.semantic import in_form
from uqlm_like.settings import (
    DEFAULT_BERT_SCORE_MODEL,
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_NLI_MODEL,
    Granularity,
    Limits,
    PTrueExample,
    Settings,
)
from uqlm_like.storage import PathLike

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable, RunnableConfig

ChatModel: TypeAlias = "Runnable[Any, Any]"


class Quantifier:
    """Scores a chat model's answers. It keeps no state of a run, so any callers may share one.

    Args:
        llm: Any LangChain chat model. It is never changed. `score` needs none.
        scorers: Names, `Scorer`s, judges or panels; each becomes a column.
        system_prompt: Goes before every prompt.
        sampling_temperature: Of the samples. The answer itself is greedy.
        postprocessor: Maps an answer to the text that is compared, such as its last line.
        length_normalize: Whether `sequence_probability` is a geometric mean or a product.
        top_k_logprobs: The alternatives to ask for at each token.
        nli_model_name: The checkpoint that compares meanings, by name or folder.
        nli: A chat model or a `Comparer` to use in place of that checkpoint.
        sentence_transformer: The checkpoint for `cosine_sim`.
        bert_score_model: The checkpoint for `bert_score`.
        granularity: Whether claims are an answer's sentences, or the facts that an LLM lists.
        claim_decomposition_llm: The model that lists them. By default `llm`.
        p_true_examples: Labelled cases to show the model for `p_true`.
        device: Where the NLI and embedding models run. By default CUDA, else MPS, else the CPU.
        max_concurrency: Requests in flight, among all callers of this object.
        max_calls_per_min: Requests in any minute, among all callers of this object.
        timeout: Seconds after which a request is tried again.
    """

    default_scorers: ClassVar[Sequence[str]]
    white_box = True
    sampling = Sampling(num_responses=5)
    """How a run samples unless it is told otherwise."""
    threshold: float | Certificate | None = None
    """The threshold that a fitted ensemble was tuned or saved with."""

    def __init__(
        self,
        llm: ChatModel | None = None,
        scorers: Iterable[Member] | None = None,
        *,
        system_prompt: str | None = None,
        sampling_temperature: float = 1.0,
        postprocessor: Postprocessor | None = None,
        length_normalize: bool = True,
        top_k_logprobs: int = 15,
        nli_model_name: str = DEFAULT_NLI_MODEL,
        nli: ChatModel | Comparer | None = None,
        sentence_transformer: str = DEFAULT_EMBEDDING_MODEL,
        bert_score_model: str = DEFAULT_BERT_SCORE_MODEL,
        granularity: Granularity = "sentence",
        claim_decomposition_llm: ChatModel | None = None,
        p_true_examples: Iterable[PTrueExample | Mapping[str, Any]] = (),
        device: str | None = None,
        max_concurrency: int = 32,
        max_calls_per_min: float | None = None,
        timeout: float | None = 300.0,
    ) -> None:
        for model in (llm, claim_decomposition_llm, None if isinstance(nli, Comparer) else nli):
            if model is not None:
                check_is_chat_model(model)
        if postprocessor is not None and not callable(postprocessor):
            raise InputError("`postprocessor` must be a function from a string to a string.")
        self.llm, self.nli, self.postprocessor = llm, nli, postprocessor
        if claim_decomposition_llm is not None and granularity == "sentence":
            raise InputError('`claim_decomposition_llm` is used only with granularity="claim".')
        self.claim_decomposition_llm = claim_decomposition_llm
        self.device = None if device is None else str(device)
        self.settings = Settings.checked(
            system_prompt=system_prompt,
            sampling_temperature=sampling_temperature,
            length_normalize=length_normalize,
            top_k_logprobs=top_k_logprobs,
            nli_model_name=str(nli_model_name or DEFAULT_NLI_MODEL),
            sentence_transformer=str(sentence_transformer),
            p_true_examples=tuple(p_true_examples),
            bert_score_model=str(bert_score_model),
            granularity=granularity,
        )
        self.client = Client(
            Limits.checked(
                max_concurrency=max_concurrency,
                max_calls_per_min=max_calls_per_min,
                timeout=timeout,
            )
        )
        names = self.default_scorers if scorers is None else scorers
        chosen = scorers_of(names, length_normalize=length_normalize)
        if not self.white_box and (unfit := [s.name for s in chosen if s.needs & WHITE_BOX_NEEDS]):
            raise InputError(
                f"{type(self).__name__} never asks for logprobs, and {', '.join(unfit)} cannot do "
                "without. Use WhiteBoxUQ or EnsembleUQ."
            )
        if any(scorer.name == "p_ik" for scorer in chosen):
            raise InputError(
                'p_ik is trained on labels. Use EnsembleUQ(scorers=["p_ik"]) and tune.'
            )
        if not self.white_box:
            chosen = [in_form(scorer, "discrete") for scorer in chosen]
        self.scoring = Scoring(chosen, WeightedMean.of(chosen))

    @property
    def scorers(self) -> list[str]:
        """The names of the score columns."""
        return [scorer.name for scorer in self.scoring.scorers]

    @property
    def columns(self) -> list[str]:
        """All the columns of a result's `to_df()`."""
        by_claim = self.scoring.by_claim
        return columns_for(
            self.scorers, is_refined=bool(by_claim and by_claim.threshold is not None)
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(scorers={self.scorers})"

    async def generate_and_score(
        self,
        prompts: Iterable[Prompt] | Prompt,
        num_responses: int | None = None,
        show_progress_bars: bool | None = None,
        *,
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
                many as a fitted ensemble was fitted on.
            show_progress_bars: By default, on long work in a terminal or a notebook.
            adaptive: Make `num_responses` a ceiling, and draw samples only while they matter.
            threshold: With `adaptive`, stop as soon as accepting or rejecting at it is settled.
            config: LangChain's callbacks, tags and configurable values, for every request.
            on_row: Called with each row as it finishes.
            checkpoint: A file that keeps what was paid for. The same call carries on from it.
        """
        evidence = inputs.from_prompts(prompts)
        run = self.start(num_responses, adaptive=adaptive, threshold=threshold, config=config)
        return await gather_result(run, evidence, show_progress_bars, on_row, checkpoint)

    async def score(
        self,
        prompts: Iterable[Prompt] | Prompt | None = None,
        responses: Iterable[Any] | None = None,
        sampled_responses: Iterable[Iterable[Any]] | None = None,
        logprobs_results: Iterable[Any] | None = None,
        sampled_logprobs_results: Iterable[Iterable[Any]] | None = None,
        *,
        num_responses: int | None = None,
        show_progress_bars: bool | None = None,
        config: RunnableConfig | None = None,
        on_row: OnRow | None = None,
        checkpoint: PathLike | None = None,
    ) -> UQResult:
        """Score answers that you already have, as strings or messages.

        An answer's logprobs are a list of `{"token", "logprob", "top_logprobs"}`, as OpenAI gives
        them. Without `sampled_responses`, `num_responses` samples are drawn from `llm`.
        """
        if responses is None:
            raise InputError("`score` needs `responses`. To generate them, use generate_and_score.")
        evidence = inputs.from_answers(
            prompts, responses, sampled_responses, logprobs_results, sampled_logprobs_results
        )
        evidence = inputs.at_most(evidence, num_responses)
        run = self.start_on(evidence, num_responses, config)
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
        outdated: set[str] = set()
        if origin:
            settings = origin.carried_over(self.settings, evidence, self.scoring.needs)
            evidence = origin.reusable(evidence, settings, self._part_names(), self.scoring.needs)
            outdated, origin = set(origin.panels), origin.beside(self.scoring.scorers)
            outdated -= origin.panels.keys()
        evidence = inputs.at_most(evidence, num_responses)
        run = self.start_on(evidence, num_responses, config, origin)

        def with_earlier_columns(row: Row) -> Row:
            old = earlier[row.index]
            if not isinstance(old, Row):
                return row
            kept = {name: score for name, score in old.scores.items() if name not in outdated}
            if Need.SUPPORT not in run.plan.needs and row.evidence.support is old.evidence.support:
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
        adaptive: bool | None = None,
        threshold: float | Certificate | None = None,
        config: RunnableConfig | None = None,
    ) -> AsyncGenerator[Row]:
        """Yield rows as they finish, reading only a little ahead in `prompts`.

        `row.index` is the prompt's position. A prompt that cannot be used fails its own row.
        """
        source = prompts if isinstance(prompts, AsyncIterable) else inputs.each_prompt(prompts)
        run = self.start(num_responses, adaptive=adaptive, threshold=threshold, config=config)
        async with contextlib.aclosing(run.rows(source)) as rows:
            async for row in rows:
                yield row

    def as_runnable(
        self, num_responses: int | None = None, adaptive: bool | None = None
    ) -> Runnable[Any, Row]:
        """This object as a LangChain step from a prompt to its scored row."""
        from uqlm_like.quantifiers.runnable import as_runnable

        return as_runnable(self, num_responses, adaptive)

    def __call__(self, prompt: Prompt, config: RunnableConfig | None = None) -> Row:
        """Score one prompt. This is what makes `template | uq` a chain."""
        return self.generate_and_score_sync([prompt], config=config)[0]

    def __or__(self, step: Any) -> Runnable[Any, Any]:
        return self.as_runnable().pipe(step)

    def plan(self, num_responses: int | None = None) -> Plan:
        """What a run collects for each prompt, at most."""
        count = sampling_for(self.sampling, num_responses, None).num_responses
        return plan_for(self.scoring, count, white_box=self.white_box)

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
        sampling = sampling_for(self.sampling, num_responses, adaptive, threshold)
        run = self._run(self.plan(sampling.num_responses), llm, config, options)
        if not run.plan.num_samples:
            return run
        if threshold is None:
            warn_if_uncertified(
                self.threshold, sampling.replace(num_responses=run.plan.num_samples)
            )
        return (
            self._in_rounds(run, Goal.of(run.plan.num_samples, threshold))
            if sampling.adaptive
            else run
        )

    def start_on(
        self,
        evidence: Sequence[Evidence],
        num_responses: int | None = None,
        config: RunnableConfig | None = None,
        origin: Provenance | None = None,
    ) -> Run:
        """A run over given evidence, once it is clear that what is missing can be fetched."""
        most_given = min(MOST_SAMPLES, max((len(row.samples) for row in evidence), default=0))
        count = (most_given or None) if num_responses is None else num_responses
        can_ask = self.llm is not None and all(row.prompt or row.messages for row in evidence)
        draws = can_ask and (num_responses is not None or not most_given)
        # Rows that stopped at different counts are scored as forecasts again, unless topped up.
        forecast = origin.sampling if origin and origin.sampling.adaptive else None
        if forecast and num_responses is None:
            count, draws = forecast.num_responses, False
        plan = replace(self.plan(count), generates=False, tops_up=draws)
        check_given(self.scoring.scorers, evidence, can_ask=can_ask, draws=draws)
        run = self._run(plan, self.llm if can_ask else None, config, None)
        check_askable(run, evidence)
        if origin:
            settings = origin.carried_over(self.settings, evidence, plan.needs)
            run = replace(
                run, collector=replace(run.collector, settings=settings), continues=origin
            )
        if forecast and not draws:
            return self._in_rounds(run, replace(Goal.behind(forecast), ceiling=plan.num_samples))
        return run

    def _part_names(self) -> dict[str, str | None]:
        names = {"postprocessor": name_of(self.postprocessor), "nli": name_of(self.nli)}
        # Without a model of its own for claims, whichever gave the answers splits them.
        splitter = name_of(self.claim_decomposition_llm)
        return names | ({"claim_decomposition_llm": splitter} if splitter else {})

    def _in_use(self) -> Iterable[Scorer]:
        """All the scorers that any run may call."""
        return self.scoring.scorers

    def _rule(self, goal: Goal) -> Rule:
        mean = self.scoring.combiner
        assert isinstance(mean, WeightedMean)
        return Posterior(self.scoring.scorers, mean, goal)

    def _in_rounds(self, run: Run, goal: Goal) -> Run:
        """`run` with adaptive sampling, if it draws samples at all."""
        if not run.plan.num_samples:
            return run
        rule = self._rule(goal)
        needs, judges = run.plan.needs | needs_of(rule.scorers), tuple(judges_of(rule.scorers))
        plan = replace(run.plan, needs=needs, judges=judges, rule=repr(rule.goal))
        return replace(run, plan=plan, adaptive=Adaptive(rule))

    def _run(
        self,
        plan: Plan,
        llm: ChatModel | None,
        config: RunnableConfig | None,
        options: Mapping[str, Any] | None,
    ) -> Run:
        endpoints = [] if llm is None else self.client.endpoints(llm, config, options)

        def helper(model: ChatModel | None) -> Endpoint | None:
            if model is None:
                return None
            return self.client.endpoints(model, config)[0].for_plain_text()

        nli = self.nli if isinstance(self.nli, Comparer) else helper(self.nli)
        answerer = endpoints[0].for_plain_text() if endpoints else None
        splitter = None
        if self.settings.granularity == "claim" and Need.CLAIMS in plan.needs:
            splitter = helper(self.claim_decomposition_llm) or answerer or helper(self.llm)
        seats = {
            name: seat_of(judge, helper(judge.llm), answerer)
            for name, judge in judges_of(self._in_use()).items()
        }
        collector = Collector(self.settings, self.device, self.postprocessor, nli, splitter, seats)
        return Run(collector, endpoints, plan, self.scoring, self.client.limits.max_concurrency)
