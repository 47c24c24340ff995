"""The report that a guarded message carries in `response_metadata["uq"]`."""

import math
import re
from collections.abc import Mapping
from typing import Any

from uqlm_like.guardrail.decision import Decision, ScoredAnswer

# What follows an exception's name may quote the answer, as in "ValueError: bad number 'Paris'".
# So may a judge's reply that could not be read.
_EXCEPTION_TEXT = re.compile(r"\b([A-Z]\w*|verdict): .*")


def report_on(answer: ScoredAnswer, decision: Decision) -> dict[str, Any]:
    """Strict JSON, without a word of the answer or the samples."""
    row = answer.row
    claims = [_claim(answer, place) for place in range(len(row.claims))]
    fields = [
        {"path": field.path, "confidence": _finite(field.confidence), "counts": field.counts}
        for field in row.fields
    ]
    return {
        "decision": decision,
        "confidence": _finite(answer.confidence),
        "threshold": _finite(answer.threshold),
        "scores": {name: _finite(score) for name, score in row.scores.items()},
        "num_samples": row.num_samples,
        "greedy": row.greedy,
        "truncated": row.truncated,
        "error": row.error and _EXCEPTION_TEXT.sub(r"\1", row.error),
        **({"claims": claims, "refined": answer.is_refined} if claims else {}),
        **({"fields": fields} if fields else {}),
        **({"peers": {p.name: _finite(p.agreement) for p in row.peers}} if row.peers else {}),
    }


def _claim(answer: ScoredAnswer, place: int) -> dict[str, Any]:
    """A claim's span is in the text that is handed on, so a removed one has none."""
    claim, refined = answer.row.claims[place], answer.row.refined
    start, end = (
        refined.span_of(place) if refined and answer.is_refined else (claim.start, claim.end)
    )
    found = {"verdict": claim.verdict, "document": claim.document} if claim.verdict else {}
    confidence = _finite(claim.confidence)
    return {"start": start, "end": end, "confidence": confidence, "removed": claim.removed, **found}


def explain(report: Mapping[str, Any]) -> str:
    """Why the answer that `report` is about was rejected."""
    confidence, threshold = report["confidence"], report["threshold"]
    if report["decision"] == "declined":
        return "The model declined to answer."
    if confidence is None:
        return f"The answer could not be scored: {report['error']}."
    if threshold is None:
        return "No threshold was certified, so no answer passes."
    if confidence >= threshold:
        return "Every claim of the answer is doubtful."
    return f"The answer's confidence, {confidence:.3f}, is below the threshold, {threshold:.3f}."


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
