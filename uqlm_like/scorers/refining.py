"""Taking the doubtful claims out of an answer. No model rewrites it, so nothing new gets in."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from uqlm_like.evidence import Evidence, Record
from uqlm_like.scorers.claims import ScoredClaim
from uqlm_like.scorers.judges import AGGREGATIONS

_WORDING = re.compile(r"[^\W\d_]|\d(?!\d*[.)]\s*$)")


class Refined(Record):
    """An answer without its doubtful claims."""

    text: str | None
    """Empty when no claim is left, and None when they could not be scored."""
    confidence: float
    """That of the claims that are left; NaN when there are none."""


def refine(evidence: Evidence, scored: Sequence[ScoredClaim], aggregation: str) -> Refined:
    answer = evidence.answer
    if answer is None or not scored or math.isnan(scored[0].confidence):
        return Refined(text=None, confidence=math.nan)
    kept = [claim.confidence for claim in scored if not claim.removed]
    if not kept:
        return Refined(text="", confidence=math.nan)
    confidence = AGGREGATIONS[aggregation](kept)
    if len(kept) == len(scored):
        return Refined(text=answer.text, confidence=confidence)
    by_sentence = defaultdict(list)
    for claim, outcome in zip(evidence.claims or (), scored, strict=True):
        by_sentence[claim.start, claim.end].append(outcome)
    changes = {
        span: " ".join(claim.text for claim in claims if not claim.removed)
        for span, claims in by_sentence.items()
        if any(claim.removed for claim in claims)
    }
    return Refined(text=_edited(answer.compared_text, changes), confidence=confidence)


def _edited(text: str, changes: dict[tuple[int, int], str]) -> str:
    """`text` with spans replaced. A line that is left with only its bullet or number goes too."""
    pending, lines, position = sorted(changes.items(), reverse=True), [], 0
    for line in text.splitlines(keepends=True):
        end_of_line, pieces = position + len(line), []
        while pending and pending[-1][0][0] < end_of_line:
            (start, end), replacement = pending.pop()
            pieces += [text[position:start], replacement]
            position = end + (not replacement and text[end : end + 1] == " ")
        if not pieces:
            lines.append(line.rstrip())
        elif _WORDING.search(edited := "".join(pieces) + text[position:end_of_line]):
            lines.append(edited.rstrip())
        position = end_of_line
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
