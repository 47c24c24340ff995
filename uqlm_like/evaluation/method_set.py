"""The methods that an evaluation run compares, and the evidence to collect for them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from uqlm_like.collectors.setup import Resources
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError
from uqlm_like.evaluation.comparing import WITH_PEERS, evaluate, usual_combinations
from uqlm_like.evaluation.outcome import Evaluation
from uqlm_like.learn.features import COMBINATIONS, GROUPS, features_of
from uqlm_like.learn.labels import FEWEST_ROWS
from uqlm_like.learn.regression import FOLDS
from uqlm_like.needs import WHITE_BOX_NEEDS
from uqlm_like.result import UQResult
from uqlm_like.scorers import Scorer, all_scorers, get_scorer
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.by_shape import answer_support
from uqlm_like.scorers.peers import peer_agreement
from uqlm_like.scorers.scoring import Scoring, WeightedMean

PAPER_SCORERS = (
    "perplexity",
    "sequence_logprob",
    "mean_token_entropy",
    "regular_entropy",
    "monte_carlo_entropy",
    "semantic_entropy",
    "discrete_semantic_entropy",
    "num_clusters",
    "p_true",
    "p_ik",
)
_PRESETS_SCORERS = ("min_probability", "entailment", "token_overlap")
_DEFAULT_CONFIDENCES = ("answer_support", "answer_probability")


@dataclass(frozen=True)
class MethodSet:
    scorers: tuple[str, ...] = (*PAPER_SCORERS, *_PRESETS_SCORERS, *_DEFAULT_CONFIDENCES)
    combinations: tuple[str, ...] = COMBINATIONS
    is_strict: bool = False
    """Whether a model that cannot serve a method is an error, or has that method skipped."""

    @classmethod
    def named(cls, names: Iterable[str] | None) -> Self:
        """Scorers and combinations in one list, as the command line has them."""
        if names is None:
            return cls()
        listed = list(dict.fromkeys(names))
        if not listed:
            raise InputError("--scorers is empty. Leave it out to compare the usual ones.")
        fitted = tuple(name for name in listed if "+" in name or name in (*GROUPS, "all"))
        methods = cls(tuple(name for name in listed if name not in fitted), fitted, is_strict=True)
        methods.scorers_and_features()  # raises on a mistyped name
        return methods

    def scorers_and_features(self) -> list[Scorer]:
        features = [feature for name in self.combinations for feature in features_of(name)]
        return list({s.name: s for s in [*map(get_scorer, self.scorers), *features]}.values())

    @property
    def needs(self) -> frozenset[str]:
        return needs_of(self.scorers_and_features())

    def check_can_fit(self, questions: int) -> None:
        """Raise if there are only fitted methods, and too few questions to score them on."""
        fewest = math.ceil(FEWEST_ROWS * FOLDS / (FOLDS - 1))
        if questions < fewest and set(self.scorers) <= {"p_ik"}:
            raise InputError(f"Fitted methods take at least {fewest} questions, not {questions}.")

    def evaluate(self, result: UQResult, correct: Iterable[Any], seed: int = 0) -> Evaluation:
        combinations = self.combinations if self.is_strict else usual_combinations(result)
        methods = self if any(row.evidence.shape for row in result) else self._for_whole_texts()
        scorers = methods.scorers
        if any(row.evidence.peers for row in result):
            scorers = tuple(dict.fromkeys([*scorers, peer_agreement.name]))
            combinations = [*combinations, WITH_PEERS]
        return evaluate(result, correct, scorers, combinations, seed=seed)

    def _for_whole_texts(self) -> Self:
        usual = tuple(name for name in self.scorers if name not in _DEFAULT_CONFIDENCES)
        return self if self.is_strict else replace(self, scorers=usual)

    def recipe(self, resources: Resources) -> Recipe:
        """The recipe that collects the evidence for all the methods."""
        scoring = replace(self._scoring(), if_whole=self._for_whole_texts()._scoring())
        if resources.peers and resources.settings.compare == "auto":
            # The advice on peers compares them with samples under the default confidence.
            scoring = replace(scoring, also_needs=scoring.also_needs | answer_support.needs)
        optional = frozenset[str]() if self.is_strict else WHITE_BOX_NEEDS
        return Recipe(scoring, resources, optional=optional)

    def _scoring(self) -> Scoring:
        named = [
            s for s in self.scorers_and_features() if s.name in all_scorers() and s.name != "p_ik"
        ]
        columns = named or [get_scorer("perplexity")]
        return Scoring(columns, WeightedMean.of(columns), self.needs)
