"""`EnsembleUQ`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from uqlm_like.quantifiers.base import ChatModel, Quantifier
from uqlm_like.quantifiers.presets import BlackBoxUQ
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.scoring import Scoring, WeightedMean


class EnsembleUQ(Quantifier):
    """Combines any scorers by a weighted mean of their scores in [0, 1].

    `weights` has one weight a scorer, in order or by name. The other options are `Quantifier`'s.
    """

    default_scorers = BlackBoxUQ.default_scorers

    def __init__(
        self,
        llm: ChatModel | None = None,
        scorers: Iterable[str | Scorer] | None = None,
        *,
        weights: Iterable[float] | Mapping[str, float] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(llm, scorers, **options)
        self.scoring = Scoring(self.scoring.scorers, WeightedMean.of(self.scoring.scorers, weights))
