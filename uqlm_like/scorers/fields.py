"""The confidence of each field of a JSON answer, a tool call or code, and of the answer."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Agreement, Evidence, FieldDifference, Record
from uqlm_like.parts.field_comparison import FieldComparison
from uqlm_like.parts.fields import AnswerFields
from uqlm_like.scorers.field_tokens import field_probabilities


class ScoredField(Record):
    """One value of the answer, or the place of one that only references have."""

    path: str
    value: Any
    """None for null, and where the answer lacks the field."""
    confidence: float
    """NaN for a free text that was worded otherwise and not judged, since it does not count."""
    alternatives: list[Any]
    """The other values that references have, commonest first. None stands for null or nothing."""
    counts: bool
    """Whether the row's confidence depends on it."""
    is_missing: bool = False
    """Whether only references have it."""


def weakest_field_votes(agreements: Sequence[Agreement]) -> list[bool]:
    """For each reference, whether it agrees on the field that counts and is disputed most."""
    disputed = [{own.path for own in each.fields or () if own.counts} for each in agreements]
    disputes = Counter(path for paths in disputed for path in paths)
    weakest = max(sorted(disputes), key=disputes.__getitem__, default=None)
    return [
        each.fields is not None and weakest not in paths
        for each, paths in zip(agreements, disputed, strict=True)
    ]


def weakest_field_support(agreements: Sequence[Agreement]) -> float:
    """References that each slip in another field cost an answer no more than one of them does."""
    return fmean(weakest_field_votes(agreements))


def scored_fields(
    evidence: Evidence,
    panels: Sequence[Sequence[Agreement]],
    *,
    reads_tokens: bool,
    with_peers: Callable[[float, Sequence[float], Evidence], float] | None = None,
) -> tuple[ScoredField, ...]:
    """The answer's fields in order, then those that only references have.

    Each panel holds the agreements of one kind of reference, such as the samples. A field's
    confidence is the mean of its support in each panel and, with `reads_tokens`, its probability.
    `with_peers` then joins the vote of each peer to it.
    """
    try:
        fields = AnswerFields.of(evidence.response) if evidence.shape == "fields" else None
    except Unscorable:  # the row's error says why
        return ()
    if fields is None:
        return ()
    probabilities = field_probabilities(evidence.response, fields) if reads_tokens else {}
    panels = [panel for panel in panels if panel]
    peers = [[each] for each in (evidence.peer_agreements or {}).values() if with_peers]
    differences = [(panel, _by_path(panel)) for panel in (*panels, *peers)]
    unreadable = [sum(each.fields is None for each in panel) for panel, _ in differences]

    def scored(path: str, value: Any, *, counts: bool, is_missing: bool) -> ScoredField:
        scores = [probabilities[path]] if path in probabilities else []
        votes: list[float] = []
        others = []
        for place, ((panel, by_path), lost) in enumerate(zip(differences, unreadable, strict=True)):
            own = by_path.get(path, [])
            others += [difference.value for difference in own]
            if all(difference.is_judged for difference in own):
                support = (len(panel) - lost - len(own)) / len(panel)
                (scores if place < len(panels) else votes).append(support)
        confidence = fmean(scores or [math.nan])
        return ScoredField(
            path=path,
            value=value,
            confidence=with_peers(confidence, votes, evidence) if with_peers else confidence,
            alternatives=_commonest_first(others),
            counts=counts,
            is_missing=is_missing,
        )

    present = {fields.name(path): field for path, field in fields.by_path.items()}
    missing = {
        path: any(difference.counts for difference in own)
        for _, by_path in differences
        for path, own in by_path.items()
        if path not in present
    }
    return (
        *(
            scored(path, field.node.to_python(), counts=field.counts, is_missing=False)
            for path, field in present.items()
        ),
        *(scored(path, None, counts=counts, is_missing=True) for path, counts in missing.items()),
    )


def sample_agreements(evidence: Evidence) -> Sequence[Agreement]:
    """The collected agreements. Where no scorer asked for them, all but free text is compared."""
    if evidence.agreements is not None or evidence.shape != "fields":
        return evidence.agreements or ()
    try:
        fields = AnswerFields.of(evidence.response)
    except Unscorable:
        return ()
    if fields is None or not evidence.has("samples"):
        return ()
    return [FieldComparison(fields, s, evidence.prompt).agreement({}) for s in evidence.samples]


def _by_path(agreements: Sequence[Agreement]) -> Mapping[str, list[FieldDifference]]:
    found = defaultdict(list)
    for agreement in agreements:
        for difference in agreement.fields or ():
            found[difference.path].append(difference)
    return found


def _commonest_first(values: Sequence[Any]) -> list[Any]:
    if len(values) < 2:
        return list(values)
    keys = [json.dumps(value, sort_keys=True) for value in values]
    by_key = dict(zip(keys, values, strict=True))
    return [by_key[key] for key, _ in Counter(keys).most_common()]
