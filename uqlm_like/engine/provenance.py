"""A result's metadata: how its rows were collected and scored."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import Field

from uqlm_like.collectors.base import collectors_for, key_in
from uqlm_like.collectors.setup import Setup
from uqlm_like.evidence import Evidence, Record
from uqlm_like.llm.fingerprint import name_of
from uqlm_like.needs import Need
from uqlm_like.result import UQResult
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.claims import ClaimScoring
from uqlm_like.scorers.judges import LLMJudge, Panel, SavedJudge, SavedPanel, judges_of
from uqlm_like.scorers.scoring import Scoring
from uqlm_like.settings import Sampling, Settings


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
    peers: tuple[str, ...] = ()
    """Those whose answers the confidence was made from."""

    @classmethod
    def of(cls, result: object) -> "Provenance | None":
        metadata = result.metadata if isinstance(result, UQResult) else {}
        known = {name: metadata[name] for name in cls.model_fields if name in metadata}
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        return cls.model_validate(known) if required <= known.keys() else None

    @classmethod
    def of_run(
        cls, setup: Setup, scoring: Scoring, sampling: Sampling, earlier: "Provenance | None"
    ) -> "Provenance":
        """Rows keep what an earlier run's functions and models made, unless it is made again."""
        then, given = dict(earlier or ()), setup.resources.names()
        used: dict[str, Any] = {"postprocessor": given["postprocessor"]}
        for kind in collectors_for(setup.plan.needs):
            used |= key_in(setup, kind)
        before = then or given
        names: dict[str, Any] = {option: used.get(option) or before[option] for option in given}
        return cls(
            settings=setup.settings,
            sampling=sampling,
            white_box=setup.plan.white_box,
            confidence=scoring.description,
            panels=then.get("panels", {}) | saved_panels(scoring.scorers),
            by_claim=scoring.by_claim or then.get("by_claim"),
            peers=scoring.vote.names if scoring.vote else (),
            **names,
        )

    def own_scorers(self) -> dict[str, Scorer]:
        """The scorers of the columns that their names do not define: judges' and claims'."""
        found = {name: panel.restored(name, {}) for name, panel in self.panels.items()}
        return found | {s.name: s for s in (self.by_claim.scorers() if self.by_claim else ())}

    def as_metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = json.loads(self.model_dump_json())
        return metadata

    def lasting_settings(self, rows: Sequence[Evidence], needs: frozenset[str]) -> dict[str, Any]:
        """The settings behind the evidence that a further run for `needs` leaves as it is."""
        shaped_by: dict[str, Sequence[str]] = {
            Need.SAMPLES: ["sampling_temperature"],
            Need.TOP_LOGPROBS: ["top_k_logprobs"],
        }
        in_use = {name for kind in collectors_for(needs) for name in kind.settings}
        shaped_by |= {kind.makes: kind.settings for kind in collectors_for()}
        kept = [names for piece, names in shaped_by.items() if any(r.has(piece) for r in rows)]
        lasting = {"system_prompt"}.union(*kept) - in_use
        return {name: getattr(self.settings, name) for name in lasting}

    def without_columns_of(self, scorers: Sequence[Scorer]) -> "Provenance":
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
