"""Taking the doubtful claims out of an answer. No model rewrites it, so nothing new gets in."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from uqlm_like.evidence import Claim, Evidence, Record, Span
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.structure import answer_spans, overlaps
from uqlm_like.parts.subjects import with_subjects
from uqlm_like.scorers.claims import MEASURES, ClaimScoring, ScoredClaim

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
    spans: tuple[Span | None, ...] = ()
    """For each of the row's claims, where its sentence is in `text`. None if it was removed."""

    def span_of(self, place: int) -> tuple[int | None, int | None]:
        """The start and the end in `text` of the claim at that position."""
        return (self.spans[place] if self.spans else None) or (None, None)


def refine(evidence: Evidence, scored: Sequence[ScoredClaim], scoring: ClaimScoring) -> Refined:
    answer = evidence.answer
    if answer is None or not scored or math.isnan(scored[0].confidence):
        return Refined(text=None, confidence=math.nan)
    claims, wholes = MEASURES[scoring.trusted[0]].claims(evidence), answer_spans(answer)
    removed = [claim for claim, outcome in zip(claims, scored, strict=True) if outcome.removed]
    # JSON or code is of no use with a hole in it, and neither is the talk around it alone.
    if len(removed) == len(claims) or any(overlaps(c.start, c.end, wholes) for c in removed):
        return Refined(text="", confidence=math.nan)
    confidence = scoring.of_answer(evidence, [None if c.removed else c.confidence for c in scored])
    if not removed:
        spans = [None if c.start is None or c.end is None else (c.start, c.end) for c in scored]
        return Refined(text=answer.text, confidence=confidence, spans=tuple(spans))
    changes = _changes(answer.compared_text, claims, scored)
    if answer.parts:
        changes |= _with_lost_subjects(answer.compared_text, changes)
    changes = {span: left for span, left in changes.items() if not overlaps(*span, wholes)}
    changes |= {(start, end): answer.compared_text[start:end] for start, end in wholes}
    text, moved = _edited(answer.compared_text, changes)
    spans = [
        None if outcome.removed else _moved(claim, moved)
        for claim, outcome in zip(claims, scored, strict=True)
    ]
    return Refined(text=text, confidence=confidence, spans=tuple(spans))


def _moved(claim: Claim, moved: Mapping[Span, Span]) -> Span | None:
    """The claim's new span. A field moves with the JSON that holds it."""
    if span := moved.get((claim.start, claim.end)):
        return span
    shifts = (new[0] - old[0] for old, new in moved.items() if old[0] <= claim.start < old[1])
    return next(((claim.start + shift, claim.end + shift) for shift in shifts), None)


def _changes(text: str, claims: Sequence[Claim], scored: Sequence[ScoredClaim]) -> dict[Span, str]:
    """What is left of each sentence, which may be nothing.

    A heading or lead-in stays for as long as a claim under it does, whose sense it may be.
    """
    by_sentence, needed = defaultdict(list), set[Span]()
    for claim, outcome in zip(claims, scored, strict=True):
        by_sentence[claim.start, claim.end].append(outcome)
        needed.update(() if outcome.removed else claim.context)
    changes = dict.fromkeys({span for claim in claims for span in claim.context} - needed, "")
    for (start, end), own in by_sentence.items():
        kept = [claim.text for claim in own if not claim.removed]
        is_whole = len(kept) == len(own) or (start, end) in needed
        changes[start, end] = text[start:end] if is_whole else " ".join(kept)
    return changes


def _with_lost_subjects(text: str, changes: Mapping[Span, str]) -> dict[Span, str]:
    """The sentences whose pronoun would mean somebody else once the others are cut."""
    before = {(found.start, found.end): found.text for found in sentences(text)}
    after = {span: left for span, whole in before.items() if (left := changes.get(span, whole))}
    meant = dict(zip(before, with_subjects(before.values()), strict=True))
    return {
        span: meant[span].text
        for span, now in zip(after, with_subjects(after.values()), strict=True)
        if now.original == before[span] and now.subject != meant[span].subject
        # A wrong name is worse than a bare pronoun, so "it" stays unless it would mislead.
        if meant[span].is_certain and (meant[span].is_person or now.subject)
    }


def _edited(text: str, changes: Mapping[Span, str]) -> tuple[str, dict[Span, Span]]:
    """The text with these changes, and the new span of each sentence that is left."""
    pieces, position = [], 0
    for (start, end), left in sorted(changes.items()):
        pieces += [text[position:start], f"{_KEPT}{left}{_KEPT}" if left else _CUT]
        position = end
    edited = _EMPTIED_LINE.sub("", "".join([*pieces, text[position:]]))
    edited = re.sub(rf"(?m) ?{_CUT}(?=\r?$)|{_CUT} ?", "", edited)
    pieces = edited.strip().split(_KEPT)
    pieces[::2] = [re.sub(r"\n{3,}", "\n\n", gap) for gap in pieces[::2]]
    ends = list(itertools.accumulate(map(len, pieces)))
    kept = sorted(span for span, left in changes.items() if left)
    spans = zip(ends[::2], ends[1::2], strict=False)
    return "".join(pieces), dict(zip(kept, spans, strict=False))
