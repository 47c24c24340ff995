"""Scorers that report what one judge, or a panel of them, made of the answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from uqlm_like.errors import InputError, Unscorable, unknown_name
from uqlm_like.evidence import Evidence, Record
from uqlm_like.needs import Need
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.registry import register
from uqlm_like.scorers.rubrics import RUBRICS

AGGREGATIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": fmean,
    "min": min,
    "median": median,
    "max": max,
}


@dataclass(frozen=True, eq=False)
class LLMJudge:
    """A chat model that marks each answer, at one request. List it in `scorers=`.

    Args:
        llm: The judge. By default, the model that gave the answer.
        scoring_template: "true_false_uncertain", "true_false", "likert" or "continuous".
        additional_context: More instructions, such as what counts as right in your field.
        name: Its column. By default `judge_1`, `judge_2` and so on, by position.
    """

    llm: Any = field(default=None, repr=False)
    scoring_template: str = "true_false_uncertain"
    additional_context: str | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.scoring_template, str) or self.scoring_template not in RUBRICS:
            raise unknown_name("scoring_template", self.scoring_template, RUBRICS)
        if not isinstance(self.additional_context, str | None) or not isinstance(self.name, str):
            raise InputError("A judge's `additional_context` and `name` are strings.")

    def mark(self, evidence: Evidence) -> float:
        verdict = evidence.require((evidence.verdicts or {}).get(self.name), Need.VERDICTS)
        return RUBRICS[self.scoring_template].read(verdict.reply)


@dataclass(frozen=True)
class Panel:
    """The marks of named judges, aggregated. One missing mark leaves it without a score."""

    judges: tuple[LLMJudge, ...]
    aggregation: str = "mean"

    def __call__(self, evidence: Evidence) -> float:
        marks = []
        for member in self.judges:
            try:
                marks.append(member.mark(evidence))
            except Unscorable as reason:
                if len(self.judges) == 1:
                    raise
                raise Unscorable(f"there is no mark from {member.name}: {reason}") from reason
        return AGGREGATIONS[self.aggregation](marks)

    def as_scorer(self, name: str = "") -> Scorer:
        """Under `name`, or that of its first judge."""
        return Scorer(name or self.judges[0].name, self, frozenset({Need.VERDICTS}))


class SavedJudge(Record):
    """A judge without its model, which is code and may hold a key."""

    name: str
    scoring_template: str
    additional_context: str | None
    model: str | None
    """None for the model that gave the answer."""


class SavedPanel(Record):
    judges: tuple[SavedJudge, ...]
    aggregation: str

    def restored(self, column: str, models: Mapping[str, Any]) -> Scorer:
        """The scorer again, with these models by their judges' names."""
        judges = [
            LLMJudge(models.get(j.name), j.scoring_template, j.additional_context, j.name)
            for j in self.judges
        ]
        return Panel(tuple(judges), self.aggregation).as_scorer(column)


def judges_of(scorers: Iterable[Scorer]) -> dict[str, LLMJudge]:
    """The judges that these scorers listen to, by name."""
    panels = [scorer.function for scorer in scorers if isinstance(scorer.function, Panel)]
    return {member.name: member for panel in panels for member in panel.judges}


judge = register(Panel((LLMJudge(name="judge"),)).as_scorer())
verbalized_confidence = register(
    Panel((LLMJudge(scoring_template="own_confidence", name="verbalized_confidence"),)).as_scorer()
)
