"""`BlackBoxUQ` and `WhiteBoxUQ`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar, Unpack

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError
from uqlm_like.needs import WHITE_BOX_NEEDS
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.members import Member, scorers_of
from uqlm_like.quantifiers.options import QuantifierOptions, read_options
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.by_shape import answer_probability, answer_support
from uqlm_like.scorers.scoring import Scoring, WeightedMean
from uqlm_like.scorers.semantic import in_form


class _Preset(Quantifier):
    default_scorers: ClassVar[Sequence[str]]
    _confidence: ClassVar[Scorer]
    """The confidence, unless the caller chooses scorers. Then it is their mean."""
    _white_box: ClassVar[bool]

    def __init__(
        self,
        llm: ChatModel | None = None,
        scorers: Iterable[Member] | None = None,
        **options: Unpack[QuantifierOptions],
    ) -> None:
        """
        Args:
            llm: Any LangChain chat model. It is never changed. `score` needs none.
            scorers: Names, `Scorer`s, judges or panels. Each becomes a column.
            options: See `QuantifierOptions`.
        """
        resources, client = read_options(options)
        names = self.default_scorers if scorers is None else scorers
        chosen = scorers_of(names, length_normalize=resources.settings.length_normalize)
        if not self._white_box:
            if unfit := [scorer.name for scorer in chosen if scorer.needs & WHITE_BOX_NEEDS]:
                raise InputError(
                    f"{type(self).__name__} never asks for logprobs, and {', '.join(unfit)} "
                    "cannot do without. Use WhiteBoxUQ or EnsembleUQ."
                )
            chosen = [in_form(scorer, "discrete") for scorer in chosen]
        if any(scorer.name == "p_ik" for scorer in chosen):
            raise InputError(
                'p_ik is trained on labels. Use EnsembleUQ(scorers=["p_ik"]) and tune.'
            )
        scoring = Scoring(chosen, WeightedMean.of(chosen))
        if scorers is None:
            scoring = Scoring(chosen, WeightedMean.of([self._confidence]), if_whole=scoring)
        super().__init__(llm, Recipe(scoring, resources, white_box=self._white_box), client)


class BlackBoxUQ(_Preset):
    """Scores an answer by how well samples agree with it. It reads text only, so any model works.

    Example:
        result = await BlackBoxUQ(llm).generate_and_score(["Who wrote Middlemarch?"])
    """

    default_scorers = ("semantic_negentropy", "entailment", "token_overlap")
    _confidence = answer_support
    _white_box = False


class WhiteBoxUQ(_Preset):
    """Scores an answer from its token probabilities, by default in one request.

    It takes every scorer, including those that need samples.
    """

    default_scorers = ("sequence_probability", "min_probability", "sequence_logprob")
    _confidence = answer_probability
    _white_box = True
