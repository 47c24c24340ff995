"""`evaluate`: choosing the methods, and the rows that they are all compared on."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from uqlm_like.engine.provenance import Provenance
from uqlm_like.errors import InputError, Unscorable
from uqlm_like.evaluation import methods
from uqlm_like.evaluation.figures import DECLINED
from uqlm_like.evaluation.methods import Method
from uqlm_like.evaluation.outcome import Evaluation
from uqlm_like.evaluation.peer_advice import sample_scorer
from uqlm_like.learn.features import COMBINATIONS, features_of, get_feature
from uqlm_like.learn.labels import as_labels, check_seed
from uqlm_like.llm.prompts import in_order
from uqlm_like.needs import Need
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers import Scorer, get_scorer
from uqlm_like.scorers.peers import peer_agreement
from uqlm_like.scorers.scoring import choose_scorers

Scorers = Iterable[str | Scorer]

_TOGETHER = "all scorers"
WITH_PEERS = "samples and peers"
# Every method loses the rows that one could not score, so one that fails often is set aside.
_LEAST_SHARE_SCORED = 0.8
_FEWEST_RESAMPLES = 100


def evaluate(
    result: UQResult,
    correct: Iterable[Any],
    scorers: Scorers | None = None,
    combinations: Iterable[str] | Mapping[str, Scorers] | None = None,
    *,
    resamples: int = 2000,
    seed: int = 0,
) -> Evaluation:
    """Compare how well scorers tell right answers from wrong ones. No model is called.

    Args:
        result: Scored rows, with their evidence.
        correct: Whether each row's answer is right; None where that is not known.
        scorers: By default "confidence", the result's columns, and `p_ik` if there are hidden
            states. One that has no column is worked out from the evidence.
        combinations: What to fit, each scored on rows that it was not fitted on: names such as
            "single+multi", or your own names, each with its scorers. "all scorers" fits the
            evaluated scorers together. By default, unless `scorers` is given, the paper's five,
            "all scorers" where there are no logprobs, and with peers "samples and peers".
        resamples: For the bootstrap intervals.
        seed: Fixes the resamples and the folds.
    """
    if not isinstance(result, UQResult):
        raise InputError(f"`evaluate` takes a UQResult, not {type(result).__name__}.")
    check_seed(seed)
    if not isinstance(resamples, int) or resamples < _FEWEST_RESAMPLES:
        raise InputError(f"`resamples` is at least {_FEWEST_RESAMPLES}, not {resamples!r}.")
    left_out = Counter[str]()
    rows, right = _answered_and_labelled(result, correct, left_out)
    skipped: dict[str, str] = {}
    plain = _scorers(result, scorers, skipped)
    if combinations is None:
        with_peers = [WITH_PEERS] * any(row.evidence.peers for row in rows)
        combinations = [*usual_combinations(result), *with_peers] if scorers is None else ()
    to_fit = _candidates(combinations, rows)
    if twice := to_fit.keys() & plain.keys():
        raise InputError(f"{min(twice)!r} names both a scorer and a combination.")
    if probe := plain.pop("p_ik", None):
        to_fit = {"p_ik": [probe], **to_fit}

    found: list[Method] = []
    for name, scorer in plain.items():
        with _skipping(name, skipped):
            found.append(methods.of_scorer(scorer, rows) if scorer else methods.of_confidence(rows))
    if to_fit.get(_TOGETHER) == []:
        usable = _mostly_scored(found, skipped)
        to_fit[_TOGETHER] = [scorer for method in usable if (scorer := plain[method.name])]
    is_adaptive = (result.metadata.get("sampling") or {}).get("adaptive")
    for name, candidates in to_fit.items():
        with _skipping(name, skipped):
            if not candidates:
                raise Unscorable("there are no scorers to fit")
            if is_adaptive and any(Need.SAMPLES in feature.needs for feature in candidates):
                raise Unscorable("fitting takes all samples, and these were drawn adaptively")
            found.append(methods.cross_fitted(name, candidates, rows, right, seed))
    kept = _mostly_scored(found, skipped)
    if not kept:
        reasons = "".join(f" {name}: {why}." for name, why in list(skipped.items())[:3])
        raise InputError(f"There is no scorer to evaluate.{reasons}")
    shared = _shared_rows(kept, right, left_out)
    return Evaluation(rows, right, kept, shared, skipped, left_out, resamples, seed)


def usual_combinations(result: UQResult) -> list[str]:
    """The paper's five. They all need logprobs, so without those the scorers are fitted too."""
    has_logprobs = any(row.evidence.has(Need.LOGPROBS) for row in result)
    return [*COMBINATIONS] if has_logprobs else [*COMBINATIONS, _TOGETHER]


@contextlib.contextmanager
def _skipping(name: str, skipped: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Unscorable as reason:
        skipped[name] = str(reason)


def _answered_and_labelled(
    result: UQResult, correct: Iterable[Any], left_out: Counter[str]
) -> tuple[list[Row], list[bool]]:
    marks = list(in_order(correct, "correct"))
    is_known = [pd.isna(mark) is not True for mark in marks]
    filled = (mark if known else False for mark, known in zip(marks, is_known, strict=True))
    rows, right = [], []
    for row, label, known in zip(result, as_labels(filled, len(result)), is_known, strict=True):
        try:
            row.evidence.response  # noqa: B018 - raises where there is no answer to score
        except Unscorable as reason:
            left_out[str(reason)] += 1
        else:
            if row.declined:
                left_out[DECLINED] += 1
            elif known:
                rows.append(row)
                right.append(label)
            else:
                left_out["the answer has no label"] += 1
    if not rows:
        why = f": {left_out.most_common(1)[0][0]}" if left_out else ""
        raise InputError(f"None of the {len(result)} rows can be evaluated{why}.")
    return rows, right


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | Scorer) else list(names)


def _feature(name: str | Scorer) -> Scorer:
    return get_feature(name) if isinstance(name, str) else get_scorer(name)


def _scorers(
    result: UQResult, asked: Scorers | None, skipped: dict[str, str]
) -> dict[str, Scorer | None]:
    """By name; None stands for the result's confidence."""
    normalize = result.metadata.get("settings", {}).get("length_normalize", True)
    probe = ["p_ik"] * any(row.evidence.has(Need.HIDDEN_STATE) for row in result)
    origin = Provenance.of(result)
    own = origin.own_scorers() if origin else {}
    chosen: dict[str, Scorer | None] = {}
    for name in ["confidence", *result.scorers, *probe] if asked is None else _listed(asked):
        if name == "confidence":
            chosen[name] = None
            continue
        try:
            known = own[name] if isinstance(name, str) and name in own else _feature(name)
            [scorer] = choose_scorers([known], length_normalize=normalize)
            chosen[scorer.name] = scorer
        except InputError:
            if name not in result.scorers:
                raise
            skipped[name] = "its direction is unknown, as no scorer of that name is defined"
    return chosen


def _candidates(
    asked: Iterable[str] | Mapping[str, Scorers], rows: Sequence[Row]
) -> dict[str, list[Scorer]]:
    if isinstance(asked, Mapping):
        return {name: list(map(_feature, _listed(asked[name]))) for name in asked}
    own = {_TOGETHER: [], WITH_PEERS: [sample_scorer([r.evidence for r in rows]), peer_agreement]}
    return {name: own[name] if name in own else features_of(name) for name in _listed(asked)}


def _mostly_scored(found: Sequence[Method], skipped: dict[str, str]) -> list[Method]:
    least = _LEAST_SHARE_SCORED * max((len(method.scored) for method in found), default=0)
    for method in found:
        if (count := len(method.scored)) < max(1, least):
            reasons = Counter(cell.why for cell in method.cells if math.isnan(cell.raw))
            why = reasons.most_common(1)[0][0]
            skipped[method.name] = f"it scored only {count} of {len(method.cells)} rows ({why})"
    return [method for method in found if method.name not in skipped]


def _shared_rows(
    kept: Sequence[Method], right: Sequence[bool], left_out: Counter[str]
) -> list[int]:
    shared = set.intersection(*(method.scored for method in kept))
    if not shared:
        raise InputError("No row has a score from every scorer. Evaluate fewer with `scorers`.")
    # `confidence` fails because a scorer does, and that one's reason says more.
    ordered = sorted(kept, key=lambda method: method.name == "confidence")
    scored = [method.scored for method in ordered]
    for index in sorted(set(range(len(right))) - shared):
        method = next(m for m, has in zip(ordered, scored, strict=True) if index not in has)
        kind = "right" if right[index] else "wrong"
        left_out[f"a {kind} answer has no {method.name}: {method.cells[index].why}"] += 1
    return sorted(shared)
