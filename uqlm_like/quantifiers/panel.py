"""`LLMPanel`: several judges, and their mean, minimum and median."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, Unpack

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError, unknown_name
from uqlm_like.llm.prompts import in_order
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.members import named_judge, scorers_of
from uqlm_like.quantifiers.options import QuantifierOptions, read_options
from uqlm_like.scorers.judges import LLMJudge, Panel
from uqlm_like.scorers.scoring import Scoring, WeightedMean

_COLUMNS = {"mean": "avg", "min": "min", "median": "median", "max": "max"}


class LLMPanel(Quantifier):
    """Has each judge mark each answer. In another class's `scorers=`, it is one column.

    Args:
        judges: Chat models or `LLMJudge`s.
        llm: The model that answers. `score` needs none.
        scoring_templates: One for each judge, in place of its own.
        additional_context: More instructions, for the judges that have none of their own.
        aggregation: Which of the marks' summaries is the `confidence`.
        options: See `QuantifierOptions`.
    """

    def __init__(
        self,
        judges: Iterable[LLMJudge | ChatModel],
        llm: ChatModel | None = None,
        *,
        scoring_templates: Iterable[str] | None = None,
        additional_context: str | None = None,
        aggregation: Literal["mean", "min", "median", "max"] = "mean",
        **options: Unpack[QuantifierOptions],
    ) -> None:
        if hasattr(judges, "ainvoke") or not (listed := list(in_order(judges, "judges"))):
            raise InputError("`judges` is a list of chat models or LLMJudges, with at least one.")
        if aggregation not in _COLUMNS:
            raise unknown_name("aggregation", aggregation, _COLUMNS)
        numbers = itertools.count(1)
        named = [named_judge(judge, numbers) for judge in listed]
        named = [
            replace(judge, additional_context=judge.additional_context or additional_context)
            for judge in named
        ]
        if scoring_templates is not None:
            templates = list(in_order(scoring_templates, "scoring_templates"))
            if len(templates) != len(named):
                raise InputError(f"There are {len(templates)} templates for {len(named)} judges.")
            named = [replace(j, scoring_template=t) for j, t in zip(named, templates, strict=True)]
        self.judges, self.aggregation = tuple(named), aggregation
        summaries = {how: Panel(self.judges, how).as_scorer(name) for how, name in _COLUMNS.items()}
        marks = [Panel((judge,)).as_scorer() for judge in self.judges]
        columns = scorers_of([*marks, *summaries.values()], length_normalize=True)
        scoring = Scoring(columns, WeightedMean.of([summaries[aggregation]]))
        resources, client = read_options(options)
        super().__init__(llm, Recipe(scoring, resources), client)
