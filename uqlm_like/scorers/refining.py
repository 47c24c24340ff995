"""Taking the doubtful claims out of an answer. No model rewrites it, so nothing new gets in."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from uqlm_like.evidence import Claim, Evidence, Record, Span
from uqlm_like.scorers.claims import MEASURES, ClaimScoring, ScoredClaim
from uqlm_like.scorers.judges import AGGREGATIONS

# Unicode sets these two aside for a program's own use.
_CUT, _KEPT = "\ufdd0", "\ufdd1"
_EMPTIED_LINE = re.compile(
    rf"^[^\w\n{_CUT}{_KEPT}]*(?:\d{{1,2}}[.)] +)?{_CUT}[^\w\n{_KEPT}]*$\n?"
    r"(?:[ :-]*\|[ :|-]*\r?$\n?)?",  # the rule under a table's first row
    re.MULTILINE,
)


class Refined(Record):
    """An answer without its doubtful claims."""

    text: str | None
    """Empty when no claim is left, and None when they could not be scored."""
    confidence: float
    """That of the claims that are left; NaN when there are none."""


def refine(evidence: Evidence, scored: Sequence[ScoredClaim], scoring: ClaimScoring) -> Refined:
    answer = evidence.answer
    if answer is None or not scored or math.isnan(scored[0].confidence):
        return Refined(text=None, confidence=math.nan)
    kept = [claim.confidence for claim in scored if not claim.removed]
    if not kept:
        return Refined(text="", confidence=math.nan)
    confidence = AGGREGATIONS[scoring.aggregation](kept)
    if len(kept) == len(scored):
        return Refined(text=answer.text, confidence=confidence)
    claims = MEASURES[scoring.trusted[0]].claims(evidence)
    return Refined(text=_edited(answer.compared_text, claims, scored), confidence=confidence)


def _edited(text: str, claims: Sequence[Claim], scored: Sequence[ScoredClaim]) -> str:
    """A heading or lead-in stays for as long as a claim under it does, whose sense it may be."""
    by_sentence, needed = defaultdict(list), set[Span]()
    for claim, outcome in zip(claims, scored, strict=True):
        by_sentence[claim.start, claim.end].append(outcome)
        needed.update(() if outcome.removed else claim.context)
    changes = dict.fromkeys({span for claim in claims for span in claim.context} - needed, _CUT)
    for (start, end), own in by_sentence.items():
        kept = [claim.text for claim in own if not claim.removed]
        if len(kept) == len(own) or (start, end) in needed:
            changes[start, end] = _KEPT + text[start:end]
        else:
            changes[start, end] = _KEPT + " ".join(kept) if kept else _CUT
    pieces, position = [], 0
    for (start, end), replacement in sorted(changes.items()):
        pieces += [text[position:start], replacement]
        position = end
    edited = _EMPTIED_LINE.sub("", "".join([*pieces, text[position:]]))
    edited = re.sub(rf"(?m) ?{_CUT}(?=\r?$)|{_CUT} ?|{_KEPT}", "", edited)
    return re.sub(r"\n{3,}", "\n\n", edited).strip()
