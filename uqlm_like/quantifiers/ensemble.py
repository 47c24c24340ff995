"""`EnsembleUQ`: any scorers combined, by given weights or by weights learned from labels."""

from __future__ import annotations

import asyncio
import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack

from uqlm_like.collectors.base import asked_last
from uqlm_like.collectors.setup import ChatModel, Setup
from uqlm_like.concurrency import sync_form
from uqlm_like.engine.provenance import Provenance, saved_panels
from uqlm_like.engine.recipe import MOST_SAMPLES, Recipe, keys_of
from uqlm_like.engine.stored import comparison_of
from uqlm_like.errors import InputError
from uqlm_like.learn.adaptive import adaptive_for
from uqlm_like.learn.cascade import check_budget
from uqlm_like.learn.features import features_of
from uqlm_like.learn.fitted import Fit, FittedCombiner
from uqlm_like.learn.graders import as_accepted_answers, grade, try_out
from uqlm_like.learn.labels import FEWEST_ROWS, as_labels
from uqlm_like.learn.models import Calibration
from uqlm_like.learn.stopping import Goal, rounds_up_to
from uqlm_like.learn.thresholds import certify_threshold, lost_a_reply
from uqlm_like.llm.fingerprint import name_of
from uqlm_like.llm.peers import Peer
from uqlm_like.llm.prompts import Prompt
from uqlm_like.needs import Need
from uqlm_like.quantifiers import inputs
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.ensemble_file import EnsembleFile
from uqlm_like.quantifiers.fit_checks import check_collected_alike, check_fit_options
from uqlm_like.quantifiers.fitted_peers import doubts_about, paired
from uqlm_like.quantifiers.members import Member, scorers_of
from uqlm_like.quantifiers.options import QuantifierOptions, read_options
from uqlm_like.quantifiers.presets import BlackBoxUQ
from uqlm_like.result import UQResult
from uqlm_like.reuse import differences
from uqlm_like.scorers import Scorer, all_scorers
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.by_shape import answer_support
from uqlm_like.scorers.peers import peer_agreement
from uqlm_like.scorers.scoring import Scoring, WeightedMean
from uqlm_like.settings import Sampling
from uqlm_like.storage import PathLike

if TYPE_CHECKING:
    import pandas as pd

_SAMPLES_FOR_FEATURES = 10


class EnsembleUQ(Quantifier):
    """Combines scorers: untrained as a weighted mean, fitted as a probability of being right.

    Args:
        scorers: Any scorers. Once fitted, they are the candidates that it selected from.
        weights: One weight a scorer, in order or by name, for use without fitting.
        features: The paper's candidates for fitting, in addition to `scorers`: "single",
            "single+probe", "single+multi", "single+multi+cluster" or "all".
        options: See `QuantifierOptions`.
    """

    default_scorers = BlackBoxUQ.default_scorers

    def __init__(
        self,
        llm: ChatModel | None = None,
        scorers: Iterable[Member] | None = None,
        *,
        weights: Iterable[float] | Mapping[str, float] | None = None,
        features: str | None = None,
        **options: Unpack[QuantifierOptions],
    ) -> None:
        resources, client = read_options(options)
        self.features = features
        self._given: list[Scorer] = []
        if scorers is not None or features is None:
            names = self.default_scorers if scorers is None else scorers
            self._given = scorers_of(names, length_normalize=resources.settings.length_normalize)
        added = features_of(features) if features is not None else []
        self._listed = list({s.name: s for s in [*self._given, *added]}.values())
        # Until it is fitted, its columns are the scorers that have a meaning on their own.
        public = [s for s in self._listed if s in self._given or s.name in all_scorers()]
        columns = [scorer for scorer in public if scorer.name != "p_ik"] or public
        scoring = Scoring(columns, WeightedMean.of(columns, weights), needs_of(self._listed))
        if scorers is None and weights is None and features is None:
            scoring = replace(scoring, combiner=WeightedMean.of([answer_support]), if_whole=scoring)
        recipe = Recipe(scoring, resources)
        if features:
            recipe = replace(recipe, sampling=Sampling(num_responses=_SAMPLES_FOR_FEATURES))
        super().__init__(llm, recipe, client)
        self._as_given = self._unfitted = self.recipe
        self.fitted: Fit | None = None
        """What `fit` learned."""
        self.tuned_on: tuple[UQResult, list[bool]] | None = None
        """The rows that `tune` paid for, and their labels. They are not saved with the ensemble."""

    @property
    def _candidates(self) -> list[Scorer]:
        return [*self._listed, *self._unfitted.scoring.hidden]

    @property
    def takes_documents(self) -> bool:
        """The same call works after a fit, whether or not that selected `groundedness`."""
        return Need.SOURCE_CHECKS in needs_of(self._candidates)

    def unfitted(self) -> Self:
        """A copy without the fit, which collects the evidence for all candidates again."""
        twin = copy.copy(self)
        twin._use(None)
        return twin

    def _use(self, fit: Fit | None) -> None:
        """Take up the recipe of a fit, or the unfitted one."""
        self.fitted, self.tuned_on, self.threshold, self._recipe = fit, None, None, self._unfitted
        if fit is not None:
            combiner = FittedCombiner(fit, self._candidates)
            peers = self._peers_for(combiner)
            self._recipe = Recipe(
                combiner.scoring,
                replace(self._unfitted.resources, peers=peers, is_comparison_named=True),
                Sampling(num_responses=fit.num_samples, adaptive=fit.budget is not None),
                fit.white_box,
                most_samples=fit.num_samples,
            )

    def _peers_for(self, combiner: FittedCombiner) -> tuple[Peer, ...]:
        """The peers that a fit listens to, under the names that it has for them."""
        pairs = paired(combiner.fit.peers, self._unfitted.resources.peers)
        for name, peer in pairs.items():
            self.client.peers[name] = self.client.peers[peer.name]
        return tuple(replace(pairs[p.name], name=p.name) for p in combiner.peers if p.name in pairs)

    @property
    def given_peer_names(self) -> tuple[str, ...] | None:
        if self.fitted is None:
            return self.peer_names
        return tuple(peer.name for peer in self.fitted.peers) or None

    def _setup_for_candidates(self) -> Setup:
        """How the candidates' evidence would be collected, to compare with stored work."""
        plan = replace(self._unfitted.plan(MOST_SAMPLES), needs=needs_of(self._candidates))
        return Setup(self._unfitted.resources, plan, self.client)

    def _candidates_for(self, budget: float | None) -> list[Scorer]:
        kept = [s for s in self._candidates if budget is None or not asked_last(s.needs)]
        if not kept:
            raise InputError(
                f"`budget` cannot be used with {self._candidates[0].name} alone, which each round "
                "would ask for again."
            )
        return kept

    def fit(
        self,
        result: UQResult,
        correct: Iterable[Any],
        *,
        budget: float | None = None,
        max_error: float | None = None,
        delta: float = 0.05,
        calibration: Calibration = "platt",
        seed: int = 0,
    ) -> Self:
        """Learn `confidence` from labelled rows. No request is made.

        From then on, a run collects only what the selected features need.

        Args:
            result: Rows with the evidence for all candidates, as an unfitted ensemble collects.
            correct: Whether each row's answer is right.
            budget: The most samples a prompt to spend, unless a threshold decides how many.
            max_error: Fit on half the rows, and certify `self.threshold` on the other half.
            delta: The chance that the certificate's promise is broken.
            calibration: "isotonic" can follow any rising curve, but wants 1,000 labels or more.
            seed: Fixes how the rows are split.
        """
        from uqlm_like.learn.fitting import fit_ensemble, halves

        check_fit_options(budget, max_error, delta, calibration, seed)
        if not isinstance(result, UQResult):
            raise InputError(f"`fit` takes a UQResult, not {type(result).__name__}.")
        twin = copy.copy(self)  # a fit that fails leaves this object as it was
        twin._unfitted = self._as_given.keeping(*comparison_of(result))
        labels = as_labels(correct, len(result))
        origin, evidence = Provenance.of(result), [row.evidence for row in result]
        if origin and origin.sampling.adaptive:
            raise InputError("`fit` needs all samples of each row. Collect with adaptive=False.")
        check_collected_alike(evidence, twin._setup_for_candidates())
        candidates = [
            scorer
            for scorer in twin._candidates_for(budget)
            if scorer in self._listed or any(row.agreements for row in evidence)
        ]
        if any(row.peers for row in evidence):
            candidates += [peer_agreement] * (peer_agreement not in candidates)
        elif self._unfitted.resources.peers:
            raise InputError(
                "This ensemble has peers, and the rows have no answers of theirs. Add those with "
                "ensemble.unfitted().rescore(result)."
            )
        everything = list(range(len(labels)))
        train, held = (everything, []) if max_error is None else halves(evidence, seed)
        # The confidence of a reply that declines, or is small talk, never comes from the fit.
        train = [i for i in train if evidence[i].shape not in ("declined", "small_talk")]
        fit = fit_ensemble(
            [evidence[i] for i in train],
            [labels[i] for i in train],
            candidates,
            white_box=origin is None or origin.white_box,
            budget=budget,
            calibration=calibration,
            seed=seed,
        )
        if doubts := "; ".join(self._doubts_about(fit)):
            warnings.warn(f"This ensemble's probabilities may not hold: {doubts}.", stacklevel=2)
        self._unfitted = twin._unfitted
        self._use(fit)
        if max_error is not None:
            if self.sampling.adaptive:
                adaptive = adaptive_for(self.scoring, Goal(fit.num_samples))
                scored = [adaptive(adaptive.replay(evidence[i])) for i in held]
            else:
                scored = [self.scoring(evidence[i]) for i in held]
            confidence = [
                None if lost_a_reply(evidence[i]) else row.confidence
                for i, row in zip(held, scored, strict=True)
            ]
            certificate = certify_threshold(confidence, [labels[i] for i in held], max_error, delta)
            self.threshold = certificate.replace(
                sampling=self.sampling, compare=self.settings.compare, peers=self.peer_names
            )
        return self

    def _doubts_about(self, fit: Fit) -> list[str]:
        """The ways in which this object's models are not those that were fitted on."""
        other = fit.other_model(name_of(self.llm))
        return [*filter(None, [other]), *doubts_about(fit.peers, self._unfitted.resources.peers)]

    async def tune(
        self,
        /,
        prompts: Iterable[Prompt],
        ground_truth_answers: Iterable[Any],
        num_responses: int | None = None,
        *,
        grader: Any = "alias",
        budget: float | None = None,
        max_error: float | None = None,
        delta: float = 0.05,
        calibration: Calibration = "platt",
        seed: int = 0,
        **run_options: Any,
    ) -> Self:
        """Answer the prompts, grade the answers, and `fit`.

        If grading or fitting fails, the error's `partial_result` has the rows that were paid for.
        Once they are graded, `tuned_on` has them with their labels.

        Args:
            ground_truth_answers: A string or a list of aliases for each prompt.
            grader: As in `grade`.
            run_options: Those of `generate_and_score`, such as `checkpoint`.
        """
        check_fit_options(budget, max_error, delta, calibration, seed)
        candidates = self._candidates_for(budget)
        prompts = list(inputs.each_prompt(prompts))
        accepted = as_accepted_answers(ground_truth_answers, len(prompts))
        fewest = FEWEST_ROWS * (1 if max_error is None else 2)
        if (count := len(set(map(repr, prompts)))) < fewest:
            raise InputError(f"Too few prompts: this takes {fewest} distinct ones, not {count}.")
        if run_options.get("adaptive"):
            raise InputError(
                "`tune` needs all samples. For a fit that samples adaptively, give `budget=`."
            )
        recipe, scoring = self._as_given, self._as_given.scoring
        needs_samples = all(Need.SAMPLES in s.needs for s in candidates) and not scoring.vote
        if budget is not None and needs_samples:
            check_budget(budget, rounds_up_to(recipe.plan(num_responses).num_samples)[0])
        if Need.CLUSTERS not in scoring.also_needs:  # they would only temper the mean
            scoring = scoring.without(Need.CLUSTERS)
        for need in asked_last(scoring.needs) if budget is not None else ():
            scoring = scoring.without(need)
        collecting = Quantifier(self.llm, replace(recipe, scoring=scoring), self.client)
        await try_out(grader, accepted)
        result = await collecting.generate_and_score(prompts, num_responses, **run_options)
        try:
            marks = await grade(result, accepted, grader)
            if all(mark is None for mark in marks):
                reason = result[0].error or "the grader gave no mark that could be read"
                raise InputError(f"No answer could be graded: {reason}.")
            graded = result[[mark is not None for mark in marks]]
            labels = [mark for mark in marks if mark is not None]
            self.tuned_on = (graded, labels)
            await asyncio.to_thread(
                self.fit,
                graded,
                labels,
                budget=budget,
                max_error=max_error,
                delta=delta,
                calibration=calibration,
                seed=seed,
            )
        except BaseException as error:
            result.attach_to(error)
            raise
        self.tuned_on = (graded, labels)
        return self

    tune_sync = sync_form(tune)

    @property
    def weights(self) -> dict[str, float]:
        """Shares of the mean; once fitted, the change in log-odds for one standard deviation."""
        if self.fitted:
            return {term.feature: term.weight for term in self.fitted.stages[-1].regression.terms}
        mean = self._unfitted.scoring.combiner
        assert isinstance(mean, WeightedMean)
        shares = {s.name: weight for s, weight in zip(mean.inputs, mean.weights, strict=True)}
        listed = {scorer.name for scorer in self._listed}
        vote = self._unfitted.scoring.vote
        if vote and vote.share:  # the caller has given the peers a weight
            shares = {name: share * (1 - vote.share) for name, share in shares.items()}
            shares[peer_agreement.name] = vote.share
        return {name: 0.0 for name in self.scorers if name in listed} | shares

    @property
    def peer_weights(self) -> dict[str, float]:
        """Once fitted, each peer's weight, as in `weights`. One that adds nothing has 0."""
        peers = self.fitted.peers if self.fitted else ()
        return {peer.name: self.weights.get(peer.feature, 0.0) for peer in peers}

    def weights_df(self) -> pd.DataFrame:
        """Each feature in use, largest weight first, with the evidence that it costs."""
        import pandas as pd

        needs = {
            s.name: ", ".join(sorted(s.needs)) for s in (*self._candidates, *self.scoring.scorers)
        }
        ranked = sorted(self.weights.items(), key=lambda item: -abs(item[1]))
        rows = [(name, weight, needs[name]) for name, weight in ranked]
        return pd.DataFrame(rows, columns=["feature", "weight", "needs"])

    def save(self, path: PathLike) -> None:
        """Write the settings, the weights or the fit, and the threshold, as JSON."""
        self._as_file().write(path)

    def _as_file(self) -> EnsembleFile:
        names: dict[str, Any] = self.recipe.resources.names()
        has_defaults = bool(self._unfitted.scoring.hidden)
        return EnsembleFile(
            settings=self.settings,
            scorers=None if has_defaults else tuple(s.name for s in self._given) or None,
            features=self.features,
            weights=None if self.fitted or has_defaults else self.weights,
            panels=saved_panels(self._given),
            threshold=self.threshold,
            fit=self.fitted,
            peers=() if self.fitted else self.peer_names,
            keys=keys_of(self._setup_for_candidates()),
            **names,
        )

    @classmethod
    def load(
        cls,
        path: PathLike,
        llm: ChatModel | None = None,
        *,
        judges: Iterable[ChatModel] = (),
        **options: Unpack[QuantifierOptions],
    ) -> Self:
        """Read what `save` wrote. A model or a setting that differs from the saved one warns.

        Pass `postprocessor`, `nli` and `claim_decomposition_llm` again if they were used, and as
        `judges` the chat models that judged, in their order. To ask peers, pass `peers` again.
        """
        saved = EnsembleFile.read(path)
        for part, used in saved.code_options().items():
            if used and options.get(part) is None:
                raise InputError(f"{path} was saved with {part}={used}. Pass it to `load` again.")
        models = saved.judges_models(judges)
        settings: dict[str, Any] = {**dict(saved.settings), **options}
        is_fitted_on_defaults = saved.fit and saved.scorers is None and not saved.features
        if options.get("compare") is None:
            settings["compare"] = "auto" if settings["labels"] else saved.settings.compare
        elif settings["compare"] == "whole" and is_fitted_on_defaults:
            raise InputError(f'{path} was fitted on final answers. For compare="whole", fit again.')
        ensemble = cls(
            llm, saved.members(models), weights=saved.weights, features=saved.features, **settings
        )
        ensemble._use(saved.fit)
        ensemble.threshold = saved.threshold
        changed = differences(saved.signature(), ensemble._as_file().signature())
        doubts = [f"`{name}` differs from the saved one" for name in changed]
        doubts += ensemble._doubts_about(saved.fit) if saved.fit else []
        if doubts and (saved.fit or saved.threshold is not None):
            warnings.warn(
                f"The probabilities and the threshold in {path} may not hold: "
                f"{'; '.join(doubts)}. Fit it again.",
                stacklevel=2,
            )
        return ensemble
