"""How a result's rows were collected, which decides what they can be used for."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field

from uqlm_like.errors import InputError
from uqlm_like.evidence import NLI_NEEDS, Evidence, Need, Record
from uqlm_like.learn.thresholds import Sampling
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.wrappers import routes_of
from uqlm_like.result import UQResult
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.claims import ClaimScoring
from uqlm_like.scorers.judges import LLMJudge, Panel, SavedJudge, SavedPanel, judges_of
from uqlm_like.settings import Settings

CODE_PARTS = ("postprocessor", "nli", "claim_decomposition_llm")
"""The options that are functions or models, and so are kept by name only."""
_OF_GENERATING = ("sampling_temperature", "top_k_logprobs")
# The evidence that each option shapes.
_SHAPES: dict[str, Collection[Need]] = {
    "sampling_temperature": (Need.SAMPLES,),
    "top_k_logprobs": (Need.TOP_LOGPROBS,),
    "postprocessor": (Need.SAMPLES, Need.VERDICTS),
    "nli": NLI_NEEDS,
    "nli_model_name": NLI_NEEDS,
    "sentence_transformer": (Need.SIMILARITIES,),
    "p_true_examples": (Need.P_TRUE,),
    "bert_score_model": (Need.BERT_SCORES,),
    "granularity": (Need.CLAIMS, Need.SUPPORT),
    "claim_decomposition_llm": (Need.CLAIMS, Need.SUPPORT),
    "length_normalize": (),
}


def name_of(part: Any) -> str | None:
    """A name for a function or a model that shows nothing of its state, which may hold a key."""
    if part is None:
        return None
    if isinstance(part, Endpoint):
        return part.name
    if hasattr(part, "ainvoke"):
        return model_name(routes_of(part)[0])
    return str(getattr(part, "__name__", type(part).__name__))


def saved_panels(scorers: Iterable[Scorer]) -> dict[str, SavedPanel]:
    """By column, the judges behind those of these scorers that have any."""

    def saved(judge: LLMJudge) -> SavedJudge:
        settings = {name: value for name, value in vars(judge).items() if name != "llm"}
        return SavedJudge(**settings, model=name_of(judge.llm))

    return {
        scorer.name: SavedPanel(
            judges=tuple(map(saved, panel.judges)), aggregation=panel.aggregation
        )
        for scorer in scorers
        if isinstance(panel := scorer.function, Panel)
    }


class Provenance(Record):
    """What a result keeps as its `metadata`."""

    settings: Settings
    postprocessor: str | None
    nli: str | None
    sampling: Sampling
    white_box: bool
    confidence: str
    """What the confidence was made from."""
    claim_decomposition_llm: str | None = None
    panels: dict[str, SavedPanel] = Field(default_factory=dict)
    by_claim: ClaimScoring | None = None

    @classmethod
    def of(cls, result: object) -> "Provenance | None":
        metadata = result.metadata if isinstance(result, UQResult) else {}
        known = {name: metadata[name] for name in cls.model_fields if name in metadata}
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        return cls.model_validate(known) if required <= known.keys() else None

    def own_scorers(self) -> dict[str, Scorer]:
        """The scorers of the columns that their names do not define: judges' and claims'."""
        found = {name: panel.restored(name, {}) for name, panel in self.panels.items()}
        return found | {s.name: s for s in (self.by_claim.scorers() if self.by_claim else ())}

    def as_metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = json.loads(self.model_dump_json())
        return metadata

    def differences(self, settings: Settings, parts: Mapping[str, str | None]) -> list[str]:
        """The options whose values here are not these."""
        then = dict(self.settings) | {part: getattr(self, part) for part in CODE_PARTS}
        return [name for name, now in (dict(settings) | dict(parts)).items() if now != then[name]]

    def check_fits(
        self, candidates: Sequence[Scorer], settings: Settings, parts: Mapping[str, str | None]
    ) -> None:
        """Raise unless a fit to these rows would hold for new ones with these options."""
        if self.sampling.adaptive:
            raise InputError("`fit` needs all samples of each row. Collect with adaptive=False.")
        needs = needs_of(candidates)
        changed = [
            name
            for name in self.differences(settings, parts)
            if name not in _SHAPES or needs.intersection(_SHAPES[name])
        ]
        changed += [
            n for n, now in saved_panels(candidates).items() if self.panels.get(n, now) != now
        ]
        if changed:
            raise InputError(
                f"The rows were collected with another `{changed[0]}` than this ensemble has, so "
                "its probabilities would be off. Give the ensemble the same one."
            )

    def carried_over(
        self, settings: Settings, evidence: Sequence[Evidence], needs: frozenset[Need]
    ) -> Settings:
        """`settings`, but with those of the evidence that a run for `needs` leaves as it is."""
        kept = ["system_prompt"] + [
            name
            for name in _SHAPES.keys() & Settings.model_fields.keys()
            if name in _OF_GENERATING or needs.isdisjoint(_SHAPES[name])
            if any(row.has(need) for row in evidence for need in _SHAPES[name])
        ]
        return settings.replace(**{name: getattr(self.settings, name) for name in kept})

    def reusable(
        self,
        evidence: list[Evidence],
        settings: Settings,
        parts: Mapping[str, str | None],
        needs: frozenset[Need],
    ) -> list[Evidence]:
        """`evidence` without what was worked out under other options than these."""
        given = {
            part: name
            for part, name in parts.items()
            if name and part != "postprocessor" and needs.intersection(_SHAPES[part])
        }
        changed = set(self.differences(settings, given)).difference(_OF_GENERATING)
        stale = {str(need): None for name in changed for need in _SHAPES.get(name, ())}
        return [row.replace(**stale) for row in evidence] if stale else evidence

    def beside(self, scorers: Sequence[Scorer]) -> "Provenance":
        """Without the columns that these scorers take over, or whose judges they replace."""
        names, judges = {scorer.name for scorer in scorers}, judges_of(scorers).keys()
        panels = {
            column: panel
            for column, panel in self.panels.items()
            if judges.isdisjoint(judge.name for judge in panel.judges)
        }
        by_claim = self.by_claim and self.by_claim.replace(
            columns=tuple(column for column in self.by_claim.columns if column not in names)
        )
        return self.replace(panels=panels, by_claim=by_claim)
