"""A method's scores for every row: a scorer's as they are, a fitted one's by cross-fitting."""

import contextlib
import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uqlm_like.errors import InputError, Unscorable, describe
from uqlm_like.evaluation.costs import bought_by
from uqlm_like.evidence import Evidence
from uqlm_like.learn.fitted import FittedCombiner
from uqlm_like.learn.fitting import fit_ensemble, prompt_groups
from uqlm_like.learn.labels import check_enough
from uqlm_like.learn.regression import folds_of
from uqlm_like.needs import Need, all_needs
from uqlm_like.row import Row
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.scoring import Scoring

_LACKS: dict[str, str] = {
    Need.LOGPROBS: "logprobs",
    Need.TOP_LOGPROBS: "alternatives for each token (top_logprobs)",
    Need.HIDDEN_STATE: "hidden states, which only LocalChatModel gives",
    Need.SAMPLES: "samples",
    Need.PEERS: "peers' answers",
    Need.SAMPLE_LOGPROBS: "logprobs for their samples",
}


class Cell(NamedTuple):
    """One method's score for one row."""

    raw: float
    confidence: float
    """The score mapped to [0, 1]."""
    needs: Set[str]
    why: str | None = None
    """Why `raw` is NaN."""


@dataclass(frozen=True)
class Method:
    name: str
    cells: list[Cell]
    higher_is_surer: bool = True
    selected: Counter[str] = field(default_factory=Counter)
    """For a fitted method, the number of folds that selected each feature."""

    @property
    def is_fitted(self) -> bool:
        return bool(self.selected)

    @property
    def scored(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if not math.isnan(cell.raw)}


def _check_needs(scorers: Sequence[Scorer], evidence: Sequence[Evidence]) -> None:
    for need in all_needs():
        if any(need in s.needs for s in scorers) and not any(row.has(need) for row in evidence):
            failed = next(
                (f" ({row.failures[need]})" for row in evidence if need in row.failures), ""
            )
            raise Unscorable(f"the rows have no {_LACKS.get(need, need)}{failed}")


def of_confidence(rows: Sequence[Row]) -> Method:
    """The result's own `confidence`, charged with all the evidence that was collected."""

    def collected(evidence: Evidence) -> set[str]:
        return {*filter(evidence.has, all_needs()), *(evidence.verdicts or ())}

    cells = [Cell(r.confidence, r.confidence, collected(r.evidence), r.error) for r in rows]
    return Method("confidence", cells)


def of_scorer(scorer: Scorer, rows: Sequence[Row]) -> Method:
    """The scorer's column, worked out from the evidence where a row has none."""

    needs = bought_by([scorer])

    def cell(row: Row) -> Cell:
        raw, confidence = row.scores.get(scorer.name, math.nan), math.nan
        try:
            raw = scorer(row.evidence) if math.isnan(raw) else raw
        except Exception as error:  # a user's scorer may raise anything
            return Cell(math.nan, math.nan, needs, describe(error))
        with contextlib.suppress(Exception):  # it may have no map to [0, 1]
            confidence = scorer.confidence(raw, row.evidence)
        return Cell(raw, confidence, needs)

    _check_needs([scorer], [row.evidence for row in rows])
    return Method(scorer.name, list(map(cell, rows)), scorer.higher_is_surer)


def cross_fitted(
    name: str, candidates: Sequence[Scorer], rows: Sequence[Row], right: Sequence[bool], seed: int
) -> Method:
    """Each fifth of the rows, scored by what `EnsembleUQ.fit` learns from the other four.

    The probe and the choice of features are part of each fit, so neither sees the rows it scores.
    """
    evidence = [row.evidence for row in rows]
    _check_needs(candidates, evidence)
    groups, cells, selected = prompt_groups(evidence), {}, Counter[str]()
    try:
        check_enough(list(dict(zip(groups, right, strict=True)).values()), len(right))
        for train, held in folds_of(np.array(right), groups, seed):
            fit = fit_ensemble(
                [evidence[index] for index in train],
                [right[index] for index in train],
                candidates,
                white_box=True,
                budget=None,
                calibration="platt",
                seed=seed,
            )
            combiner = FittedCombiner(fit, candidates)
            scoring = Scoring(combiner.inputs, combiner)
            needs = bought_by(combiner.inputs) | {peer.name for peer in combiner.peers}
            selected.update(feature.name for feature in combiner.inputs)
            for index in held.tolist():
                _, confidence, error = scoring(evidence[index])
                cells[index] = Cell(confidence, confidence, needs, error)
    except InputError as problem:
        reason = str(problem).split(". ")[0].rstrip(".")
        raise Unscorable(f"it cannot be fitted ({reason[0].lower()}{reason[1:]})") from problem
    return Method(name, [cells[index] for index in range(len(rows))], selected=selected)
