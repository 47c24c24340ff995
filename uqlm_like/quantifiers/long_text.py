"""`LongTextUQ`: long answers, claim by claim."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, Unpack

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError, unknown_name
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.claim_options import claim_scoring
from uqlm_like.quantifiers.members import scorers_of
from uqlm_like.quantifiers.options import CommonOptions, read_options
from uqlm_like.scorers.claims import SAMPLE_MEASURES, ClaimScoring
from uqlm_like.scorers.scoring import Scoring, WeightedMean
from uqlm_like.settings import Granularity

_WHOLE_COLUMNS = ("entailment", "noncontradiction", "contrasted_entailment")


def _scoring(by_claim: ClaimScoring) -> Scoring:
    columns = scorers_of(by_claim.scorers(), length_normalize=True)
    trusted = [scorer for scorer in columns if scorer.name in by_claim.trusted]
    return Scoring(columns, WeightedMean.of(trusted), by_claim=by_claim)


class LongTextUQ(Quantifier):
    """Splits an answer into claims, and checks each against the samples. See `claims_df()`.

    Args:
        granularity: "sentence" needs no model. With "claim", an LLM lists the single facts.
        scorers: Of "support", "entailment", "noncontradiction" and "contrasted_entailment". A
            claim's confidence is their mean. By default all are reported, and it is the support.
        aggregation: Whether the answer's scores are its claims' "mean" or "min".
        response_refinement: Also give the answer without its doubtful claims.
        response_refinement_threshold: The least confidence with which a claim stays.
        nli_llm: A chat model that checks the claims in place of the NLI model, as `nli` is.
        options: See `QuantifierOptions`.
    """

    def __init__(
        self,
        llm: ChatModel | None = None,
        granularity: Granularity = "sentence",
        *,
        scorers: Iterable[str] | None = None,
        aggregation: Literal["mean", "min"] = "mean",
        response_refinement: bool = False,
        response_refinement_threshold: float = 0.5,
        nli_llm: ChatModel | None = None,
        **options: Unpack[CommonOptions],
    ) -> None:
        if nli_llm is not None and options.setdefault("nli", nli_llm) is not nli_llm:
            raise InputError("`nli` and `nli_llm` are the same option. Give one.")
        by_claim = claim_scoring(
            ClaimScoring(), aggregation, response_refinement, response_refinement_threshold
        )
        if scorers is not None:
            names = (scorers,) if isinstance(scorers, str) else tuple(scorers)
            for name in names:
                if not isinstance(name, str) or name not in SAMPLE_MEASURES:
                    raise unknown_name("scorer of claims", name, SAMPLE_MEASURES)
            by_claim = by_claim.replace(columns=names, trusted=names)
        scoring = _scoring(by_claim)
        if scorers is None:
            whole = by_claim.replace(columns=_WHOLE_COLUMNS, trusted=("entailment",))
            scoring = replace(scoring, if_whole=_scoring(whole))
        resources, client = read_options({**options, "granularity": granularity})
        super().__init__(llm, Recipe(scoring, resources, white_box=False), client)
