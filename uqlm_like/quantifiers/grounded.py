"""`GroundedUQ`: answers against their sources."""

from __future__ import annotations

from typing import Literal, Unpack

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.recipe import Recipe
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.claim_options import claim_scoring
from uqlm_like.quantifiers.options import QuantifierOptions, read_options
from uqlm_like.scorers.claims import BY_SOURCES
from uqlm_like.scorers.scoring import Scoring, WeightedMean


class GroundedUQ(Quantifier):
    """Checks each claim of an answer against source documents. See `claims_df()`.

    The sources are the `documents` of a call, or else those in the prompt: its system message,
    pasted context and tool results. It takes one request a prompt, and `score` takes none.

    Example:
        result = await GroundedUQ().score(
            "How long do I have?", "You have 60 days.", documents="Returns are open for 30 days."
        )

    Args:
        aggregation: An answer is as sure as its weakest claim, or with "mean" as the average one.
        response_refinement: Also give the answer without its doubtful claims.
        response_refinement_threshold: The least confidence with which a claim stays.
        options: See `QuantifierOptions`. `nli` and `nli_model_name` choose the checker.
    """

    def __init__(
        self,
        llm: ChatModel | None = None,
        *,
        aggregation: Literal["mean", "min"] = "min",
        response_refinement: bool = False,
        response_refinement_threshold: float = 0.5,
        **options: Unpack[QuantifierOptions],
    ) -> None:
        by_claim = claim_scoring(
            BY_SOURCES, aggregation, response_refinement, response_refinement_threshold
        )
        columns = by_claim.scorers()
        scoring = Scoring(columns, WeightedMean.of(columns), by_claim=by_claim)
        resources, client = read_options(options)
        super().__init__(llm, Recipe(scoring, resources, white_box=False), client)
