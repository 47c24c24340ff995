"""What the public classes share: their options, and the ways to start a run."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from uqlm_like.collect.collector import Collector
from uqlm_like.collect.draft import Plan
from uqlm_like.collect.meaning import Comparer
from uqlm_like.concurrency import sync_form
from uqlm_like.errors import InputError
from uqlm_like.evidence import WHITE_BOX_NEEDS, Evidence, Need
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.llm.answers import Postprocessor
from uqlm_like.llm.client import Client
from uqlm_like.llm.prompts import Prompt
from uqlm_like.llm.wrappers import check_is_chat_model
from uqlm_like.quantifiers import inputs
from uqlm_like.quantifiers.engine import Run
from uqlm_like.quantifiers.progress import progress_bar
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.scoring import Scoring, WeightedMean, choose_scorers
from uqlm_like.settings import (
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_NLI_MODEL,
    Limits,
    PTrueExample,
    Settings,
)
from uqlm_like.storage import PathLike

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable, RunnableConfig

ChatModel: TypeAlias = "Runnable[Any, Any]"
OnRow = Callable[[Row], object]

DEFAULT_SAMPLES = 5
MOST_SAMPLES = 1000
_ARGUMENT_FOR = {
    Need.LOGPROBS: "logprobs_results",
    Need.TOP_LOGPROBS: "logprobs_results with top_logprobs",
    Need.HIDDEN_STATE: "responses as messages with hidden states",
    Need.SAMPLES: "sampled_responses",
    Need.SAMPLE_LOGPROBS: "sampled_logprobs_results",
}


class Quantifier:
    """Scores a chat model's answers. It keeps no state of a run, so any callers may share one.

    Args:
        llm: Any LangChain chat model. It is never changed. `score` needs none.
        scorers: Names or `Scorer`s; each becomes a column.
        system_prompt: Goes before every prompt.
        sampling_temperature: Of the samples. The answer itself is greedy.
        postprocessor: Maps an answer to the text that is compared, such as its last line.
        length_normalize: Whether `sequence_probability` is a geometric mean or a product.
        top_k_logprobs: The alternatives to ask for at each token.
        nli_model_name: The checkpoint that compares meanings, by name or folder.
        nli: A chat model or a `Comparer` to use in place of that checkpoint.
        sentence_transformer: The checkpoint for `cosine_sim`.
        p_true_examples: Labelled cases to show the model for `p_true`.
        device: Where the NLI and embedding models run. By default CUDA, else MPS, else the CPU.
        max_concurrency: Requests in flight, among all callers of this object.
        max_calls_per_min: Requests in any minute, among all callers of this object.
        timeout: Seconds after which a request is tried again.
    """

    default_scorers: ClassVar[Sequence[str]]
    white_box: ClassVar[bool] = True
    threshold: float | Certificate | None = None
    """The threshold that a fitted ensemble was tuned or saved with."""

    def __init__(
        self,
        llm: ChatModel | None = None,
        scorers: Iterable[str | Scorer] | None = None,
        *,
        system_prompt: str | None = None,
        sampling_temperature: float = 1.0,
        postprocessor: Postprocessor | None = None,
        length_normalize: bool = True,
        top_k_logprobs: int = 15,
        nli_model_name: str = DEFAULT_NLI_MODEL,
        nli: ChatModel | Comparer | None = None,
        sentence_transformer: str = DEFAULT_EMBEDDING_MODEL,
        p_true_examples: Iterable[PTrueExample | Mapping[str, Any]] = (),
        device: str | None = None,
        max_concurrency: int = 32,
        max_calls_per_min: float | None = None,
        timeout: float | None = 300.0,
    ) -> None:
        for model in (llm, None if isinstance(nli, Comparer) else nli):
            if model is not None:
                check_is_chat_model(model)
        if postprocessor is not None and not callable(postprocessor):
            raise InputError("`postprocessor` must be a function from a string to a string.")
        self.llm, self.nli, self.postprocessor = llm, nli, postprocessor
        self.device = None if device is None else str(device)
        self.settings = Settings.checked(
            system_prompt=system_prompt,
            sampling_temperature=sampling_temperature,
            length_normalize=length_normalize,
            top_k_logprobs=top_k_logprobs,
            nli_model_name=str(nli_model_name or DEFAULT_NLI_MODEL),
            sentence_transformer=str(sentence_transformer),
            p_true_examples=tuple(p_true_examples),
        )
        self.client = Client(
            Limits.checked(
                max_concurrency=max_concurrency,
                max_calls_per_min=max_calls_per_min,
                timeout=timeout,
            )
        )
        names = self.default_scorers if scorers is None else scorers
        chosen = choose_scorers(names, length_normalize=length_normalize)
        if not self.white_box and (unfit := [s.name for s in chosen if s.needs & WHITE_BOX_NEEDS]):
            raise InputError(
                f"{type(self).__name__} never asks for logprobs, and {', '.join(unfit)} cannot do "
                "without. Use WhiteBoxUQ or EnsembleUQ."
            )
        self.scoring = Scoring(chosen, WeightedMean.of(chosen))

    @property
    def scorers(self) -> list[str]:
        """The names of the score columns."""
        return [scorer.name for scorer in self.scoring.scorers]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(scorers={self.scorers})"

    async def generate_and_score(
        self,
        prompts: Iterable[Prompt] | Prompt,
        num_responses: int | None = None,
        show_progress_bars: bool | None = None,
        *,
        config: RunnableConfig | None = None,
        on_row: OnRow | None = None,
        checkpoint: PathLike | None = None,
    ) -> UQResult:
        """Answer each prompt, and score the answer.

        Whatever ends the run early, an interrupt included, carries the finished rows as its
        `partial_result`.

        Args:
            prompts: Strings, `PromptValue`s or lists of messages; or just one of these.
            num_responses: Samples a prompt, where a scorer uses samples. 5 by default.
            show_progress_bars: By default, on long work in a terminal or a notebook.
            config: LangChain's callbacks, tags and configurable values, for every request.
            on_row: Called with each row as it finishes.
            checkpoint: A file that keeps what was paid for. The same call carries on from it.
        """
        evidence = inputs.from_prompts(prompts)
        run = self.start(num_responses, config=config)
        return await self._finish(run, evidence, show_progress_bars, on_row, checkpoint)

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
        run = self._start_on(evidence, num_responses, config)
        return await self._finish(run, evidence, show_progress_bars, on_row, checkpoint)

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
        with `num_responses`, rows with fewer samples get more.
        """
        earlier = list(result)
        evidence = [item.evidence if isinstance(item, Row) else item for item in earlier]
        if isinstance(result, UQResult):
            evidence = self.settings.reuse(evidence, result.metadata.get("settings", {}))
        run = self._start_on(evidence, num_responses, config)
        kept = [item.scores if isinstance(item, Row) else {} for item in earlier]
        return await self._finish(run, evidence, show_progress_bars, on_row, None, kept)

    generate_and_score_sync = sync_form(generate_and_score)
    score_sync = sync_form(score)
    rescore_sync = sync_form(rescore)

    async def stream(
        self,
        prompts: Iterable[Prompt] | AsyncIterable[Prompt] | Prompt,
        num_responses: int | None = None,
        *,
        config: RunnableConfig | None = None,
    ) -> AsyncGenerator[Row]:
        """Yield rows as they finish, reading only a little ahead in `prompts`.

        `row.index` is the prompt's position. A prompt that cannot be used fails its own row.
        """
        source = prompts if isinstance(prompts, AsyncIterable) else inputs.each_prompt(prompts)
        async with contextlib.aclosing(
            self.start(num_responses, config=config).rows(source)
        ) as rows:
            async for row in rows:
                yield row

    def plan(self, num_responses: int | None = None, *, generates: bool = True) -> Plan:
        """What a run collects for each prompt."""
        scorers = self.scoring.scorers
        needs = frozenset[Need]().union(*(scorer.needs for scorer in scorers))
        wants = frozenset[Need]().union(*(scorer.wants for scorer in scorers if self.white_box))
        count = DEFAULT_SAMPLES if num_responses is None else num_responses
        if (
            isinstance(count, bool)
            or not hasattr(count, "__index__")
            or not 0 <= count <= MOST_SAMPLES
        ):
            raise InputError(
                f"`num_responses` is a whole number up to {MOST_SAMPLES}, not {count!r}."
            )
        for scorer in scorers:
            if Need.SAMPLES in scorer.needs and count < scorer.min_samples:
                raise InputError(
                    f"{scorer.name} needs at least {scorer.min_samples} samples, not {count}."
                )
        count = operator.index(count) if Need.SAMPLES in needs else 0
        return Plan(needs, wants, count, self.white_box, generates)

    def start(
        self,
        num_responses: int | None = None,
        *,
        adaptive: bool = False,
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
        return self._run(self.plan(num_responses), llm, config, options)

    def _start_on(
        self, evidence: list[Evidence], num_responses: int | None, config: RunnableConfig | None
    ) -> Run:
        """A run over given evidence, once it is clear that what is missing can be fetched."""
        most_given = max((len(row.samples) for row in evidence), default=0)
        count = min(most_given, MOST_SAMPLES) or None if num_responses is None else num_responses
        plan = self.plan(count, generates=False)
        can_ask = self.llm is not None and all(row.prompt or row.messages for row in evidence)
        draws = can_ask and (num_responses is not None or not most_given)
        answered = [row for row in evidence if row.answer and not row.answer.is_blank]
        for scorer in self.scoring.scorers if answered else ():
            if Need.P_TRUE in scorer.needs and not (
                can_ask or all(r.has(Need.P_TRUE) for r in answered)
            ):
                raise InputError(f"{scorer.name} asks the model, so it needs `llm` and `prompts`.")
            for need, argument in _ARGUMENT_FOR.items():
                is_drawn = draws and need in (Need.SAMPLES, Need.SAMPLE_LOGPROBS)
                if need in scorer.needs and not is_drawn and not any(r.has(need) for r in answered):
                    raise InputError(f"{scorer.name} needs {argument}, and no row has them.")
        return self._run(replace(plan, tops_up=draws), self.llm if can_ask else None, config, None)

    def _run(
        self,
        plan: Plan,
        llm: ChatModel | None,
        config: RunnableConfig | None,
        options: Mapping[str, Any] | None,
    ) -> Run:
        endpoints = [] if llm is None else self.client.endpoints(llm, config, options)
        judge = self.nli
        nli = (
            judge
            if judge is None or isinstance(judge, Comparer)
            else self.client.endpoints(judge, config)[0].for_plain_text()
        )
        collector = Collector(self.settings, self.device, self.postprocessor, nli)
        return Run(collector, endpoints, plan, self.scoring, self.client.limits.max_concurrency)

    def _result(self, rows: Iterable[Row]) -> UQResult:
        metadata = {
            "quantifier": type(self).__name__,
            "settings": self.settings.model_dump(mode="json"),
        }
        ordered = sorted(rows, key=lambda row: row.index)
        return UQResult(ordered, () if ordered else self.scorers, metadata)

    async def _finish(
        self,
        run: Run,
        evidence: list[Evidence],
        show_progress: bool | None,
        on_row: OnRow | None,
        checkpoint: PathLike | None,
        earlier_scores: Sequence[Mapping[str, float]] = (),
    ) -> UQResult:
        finished: list[Row] = []
        if not evidence:
            return self._result(finished)
        if checkpoint is None:
            source = run.rows(evidence)
        else:
            from uqlm_like.quantifiers.checkpoint import checkpointed_rows

            source = checkpointed_rows(self, run, evidence, checkpoint)
        try:
            with progress_bar(len(evidence), show_progress) as bar:
                async with contextlib.aclosing(source) as rows:
                    async for row in rows:
                        if earlier_scores:
                            row = row.replace(scores={**earlier_scores[row.index], **row.scores})
                        finished.append(row)
                        bar.update()
                        if on_row:
                            on_row(row)
        except BaseException as error:
            vars(error)["partial_result"] = self._result(finished)
            if finished:
                error.add_note(f"{len(finished)} finished rows are in this error's partial_result.")
            raise
        return self._result(finished)
