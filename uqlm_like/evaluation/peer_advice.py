"""Whether a peer or more samples is the better buy."""

import math
from collections.abc import Sequence
from statistics import fmean, mode

import numpy as np

from uqlm_like.collectors.pieces import first_samples, only_peers
from uqlm_like.evaluation.advice import WORTH_PAYING_FOR, counted
from uqlm_like.evaluation.bootstrap import Bootstrap
from uqlm_like.evidence import Evidence, PeerAnswer
from uqlm_like.learn.fitting import prompt_groups
from uqlm_like.learn.regression import Array
from uqlm_like.scorers import Scorer, consistency
from uqlm_like.scorers.by_shape import answer_support
from uqlm_like.scorers.scoring import Scoring, WeightedMean

_BASE_SAMPLES = 2
_BASE, _ALL = "few samples", "all samples"
# A peer that disputes more of the right answers than this makes 0.5 a poor threshold.
_MOST_RIGHT_ANSWERS_DISPUTED = 0.25


def sample_scorer(rows: Sequence[Evidence]) -> Scorer:
    """The default confidence from samples, or the nearest to it that these rows allow."""
    choices = (answer_support, consistency.entailment, consistency.exact_match)
    return next((s for s in choices if any(all(map(r.has, s.needs)) for r in rows)), choices[0])


def confidences_with(rows: Sequence[Evidence], samples: int, peers: Sequence[str]) -> Array:
    """The confidence that each row would have with fewer references, and 0 where it has none."""
    own = sample_scorer(rows)
    scoring = Scoring([own], WeightedMean.of([own]))
    scoring = scoring.with_peers(peers).for_samples(samples) if peers else scoring
    cut = (only_peers(first_samples(row, samples), peers) for row in rows)
    return np.nan_to_num([scoring(row).confidence for row in cut])


def advice_on_peers(rows: Sequence[Evidence], right: Array, resamples: int, seed: int) -> list[str]:
    """Starting from a few samples, what the best peer adds against what the other samples add."""
    names = list(dict.fromkeys(name for row in rows for name in row.peer_agreements or ()))
    if not names:
        return []
    most = mode(len(row.samples) for row in rows)
    few = min(_BASE_SAMPLES, most - 1)
    notes = [note for name in names if (note := _if_weak(rows, right, name))]
    if few < 1:
        return [
            "To see whether a peer beats more samples, evaluate with two samples or more.",
            *notes,
        ]
    labels = {f"the peer {name!r}": name for name in names}
    scores = {label: confidences_with(rows, few, [name]) for label, name in labels.items()}
    scores |= {_BASE: confidences_with(rows, few, ()), _ALL: confidences_with(rows, most, ())}
    bootstrap = Bootstrap.of(scores, right, prompt_groups(rows), resamples, seed)
    peer, more = max(labels, key=bootstrap.observed.__getitem__), counted(most - few, "more sample")
    gain = bootstrap.joint_intervals(list(labels), over=_BASE)[peer]
    lead = bootstrap.joint_intervals(list(labels), over=_ALL)[peer]
    from_samples = bootstrap.interval(_ALL, over=_BASE)
    if lead.low > 0 or (gain.low > 0 and lead.low > -WORTH_PAYING_FOR and most - few > 1):
        verdict = "A peer is the better buy."
    elif lead.high < 0 and from_samples.low > 0:
        verdict = "More samples are the better buy."
    elif max(gain.high, from_samples.high) < WORTH_PAYING_FOR:
        verdict = "Neither a peer nor more samples is worth paying for."
    else:
        verdict = "These questions do not show whether a peer or more samples is the better buy."
    return [
        f"{verdict} With {counted(few, 'sample')}, AUROC is {bootstrap.observed[_BASE]:.3f}. One "
        f"answer of {peer}{_tokens(rows, labels[peer])} changes it by {gain.text('+')}, and {more} "
        f"by {from_samples.text('+')}.",
        *notes,
    ]


def _tokens(rows: Sequence[Evidence], name: str) -> str:
    bills = (row.usage.by_purpose.get(PeerAnswer.purpose_of(name)) for row in rows)
    mean = fmean([read + written for _, read, written in filter(None, bills)] or [0])
    return f", at {mean:,.0f} tokens," if mean else ""


def _if_weak(rows: Sequence[Evidence], right: Array, name: str) -> str | None:
    voted = [
        row
        for row, is_right in zip(rows, right, strict=True)
        if is_right and name in (row.peer_agreements or ())
    ]
    disputed = float(np.mean(confidences_with(voted, 0, [name]) < 0.5)) if voted else math.nan
    if not disputed > _MOST_RIGHT_ANSWERS_DISPUTED:
        return None
    return (
        f"The peer {name!r} disputes {disputed:.0%} of the right answers, and as the only peer it "
        "would keep them below 0.5. Fit an EnsembleUQ, which learns how far to trust it."
    )
