"""Fitting an ensemble to labelled evidence."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from uqlm_like.collectors.pieces import first_samples
from uqlm_like.errors import InputError, Unscorable, describe
from uqlm_like.evidence import Evidence
from uqlm_like.learn.cascade import check_budget, log_odds, rounds_of
from uqlm_like.learn.fitted import Fit, Stage, stands_alone
from uqlm_like.learn.labels import check_enough
from uqlm_like.learn.models import Calibration
from uqlm_like.learn.peer_features import peers_in
from uqlm_like.learn.regression import (
    Array,
    Folds,
    fit_probe,
    fit_regression,
    folds_of,
    select_features,
)
from uqlm_like.learn.scales import on_scale, scale_of
from uqlm_like.learn.stopping import rounds_up_to
from uqlm_like.needs import Need
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.peers import is_peer_agreement
from uqlm_like.scorers.semantic import EntropyForm, entropy_form, in_form

_EVERY_COUNT_UP_TO = 10
_BEST_FEW = 20
# Usually the best single feature. Named in advance, it cannot have won by chance.
_FAVOURITE = "sequence_logprob"

_Choice = tuple[list[str], float]
"""Selected features, and the penalty for them."""


def prompt_groups(evidence: Sequence[Evidence]) -> list[int]:
    """A number for each row, equal for repeats of a prompt, which would leak across a split."""
    numbers: dict[object, int] = {}
    keys = [
        (row.prompt, str(row.messages), *(d.text for d in row.documents or ())) if row.prompt else i
        for i, row in enumerate(evidence)
    ]
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def halves(evidence: Sequence[Evidence], seed: int) -> tuple[list[int], list[int]]:
    """Rows to fit on and rows to certify on. The split ignores the labels, as the tests require."""
    groups = prompt_groups(evidence)
    side = np.random.default_rng(seed).permutation(len(set(groups))) % 2
    first, second = (
        [i for i, group in enumerate(groups) if side[group] == half] for half in (0, 1)
    )
    return first, second


def _value(feature: Scorer, evidence: Evidence) -> float:
    if feature.name == "p_ik":  # its values come from the probe, which is yet to be fitted
        return 0.5 if evidence.response.hidden_state else evidence.require(None, Need.HIDDEN_STATE)
    value = feature(evidence)
    if not math.isfinite(value):
        raise Unscorable("it is not finite")
    return value


def _usable_rows(
    evidence: Sequence[Evidence], features: Sequence[Scorer]
) -> dict[int, list[float]]:
    """The features' values for each row that has them all. Most rows must."""
    rows, reasons = {}, Counter[str]()
    for index, row in enumerate(evidence):
        values = []
        try:
            for feature in features:
                values.append(_value(feature, row))
            rows[index] = values
        except Exception as reason:  # a user's scorer may raise anything
            reasons[f"{features[len(values)].name} ({describe(reason)})"] += 1
    if len(rows) < len(evidence) / 2:
        missing, count = reasons.most_common(1)[0]
        raise InputError(
            f"{count} of {len(evidence)} rows lack {missing}. Fitting needs every candidate's "
            "evidence: collect it with ensemble.unfitted().generate_and_score, or its rescore."
        )
    return rows


@dataclass
class _Training:
    """The usable rows, with their features at any number of samples."""

    evidence: list[Evidence]
    labels: Array
    folds: Folds
    features: dict[str, Scorer]
    columns: dict[tuple[str, int], list[float]]
    most_samples: int
    calibration: Calibration

    def allowed(self, names: Sequence[str], count: int) -> list[str]:
        return [name for name in names if self.features[name].can_do_with(count)]

    def values(self, names: Sequence[str], count: int) -> Array:
        """Raw values, a row a prompt. One that these samples do not allow is that of all."""
        fewer = None
        for name in names:
            feature, full = self.features[name], self.columns[name, self.most_samples]
            if Need.SAMPLES not in feature.needs:
                self.columns[name, count] = full
            elif (name, count) not in self.columns:
                fewer = fewer or [first_samples(row, count) for row in self.evidence]
                self.columns[name, count] = [
                    _value_or(feature, row, known) for row, known in zip(fewer, full, strict=True)
                ]
        return np.array([self.columns[name, count] for name in names]).T

    def linear(self, names: Sequence[str], count: int) -> Array:
        columns = zip(map(scale_of, names), self.values(names, count).T.tolist(), strict=True)
        return np.array([[on_scale(scale, v) for v in column] for scale, column in columns]).T

    def select(self, names: Sequence[str], count: int) -> _Choice:
        names = self.allowed(names, count)
        if not names:
            return [], 0.0
        favourite = names.index(_FAVOURITE) if _FAVOURITE in names else None
        values = self.linear(names, count)
        chosen, strength = select_features(values, self.labels, self.folds, favourite)
        return [names[index] for index in chosen], strength

    def stage(self, names: Sequence[str], strength: float, count: int) -> tuple[Stage, Array]:
        """The stage, and its probability for each row."""
        regression = fit_regression(
            names, self.linear(names, count), self.labels, self.calibration, strength
        )
        probabilities = [regression(row) for row in self.values(names, count).tolist()]
        features = [self.features[name] for name in names]

        def cap(is_of_kind: Callable[[Evidence], bool]) -> float:
            """How often the best rows of a kind were right. A kind never seen gets the least."""
            kind = [i for i, row in enumerate(self.evidence) if is_of_kind(row)]
            best = sorted(kind, key=probabilities.__getitem__)[-max(_BEST_FEW, len(kind) // 10) :]
            return (self.labels[best].sum() + 1) / (len(best) + 2) if best else min(probabilities)

        stage = Stage(
            num_samples=count,
            regression=regression,
            most_if_alone=cap(lambda row: stands_alone(row, count, features)),
            most_if_cut_off=cap(lambda row: row.response.truncated),
        )
        return stage, np.array(probabilities)


def _value_or(feature: Scorer, evidence: Evidence, otherwise: float) -> float:
    try:
        return _value(feature, evidence)
    except Exception:
        return otherwise


# These fits are small, and BLAS threads would only wait for each other.
@threadpool_limits.wrap(limits=1, user_api="blas")  # type: ignore[untyped-decorator]
def fit_ensemble(
    evidence: Sequence[Evidence],
    labels: Sequence[bool],
    candidates: Sequence[Scorer],
    *,
    white_box: bool,
    budget: float | None,
    calibration: Calibration,
    seed: int,
) -> Fit:
    check_enough(labels, len(labels))
    forms = Counter(entropy_form(row) for row in evidence if row.samples)
    form: EntropyForm = "weighted" if forms["weighted"] > forms["discrete"] else "discrete"
    features = [in_form(feature, form) for feature in candidates]
    peers = peers_in(evidence) if any(map(is_peer_agreement, features)) else ()
    if peers:  # with them, few samples or none are a choice
        [(count, _)] = Counter(len(row.samples) for row in evidence).most_common(1)
        features = [f for f in features if f.can_do_with(count) and not is_peer_agreement(f)]
        features += [peer.as_scorer(may_fail=False) for peer in peers]
    usable = _usable_rows(evidence, features)
    rows, right = [evidence[i] for i in usable], np.array([labels[i] for i in usable])
    check_enough(right.tolist(), len(evidence))
    groups = prompt_groups(rows)
    check_enough(list(dict(zip(groups, right.tolist(), strict=True)).values()), len(evidence))

    most = Counter(len(row.samples) for row in rows).most_common(1)[0][0]
    columns = zip(features, zip(*usable.values(), strict=True), strict=True)
    training = _Training(
        rows,
        right,
        folds_of(right, groups, seed),
        {feature.name: feature for feature in features},
        {(feature.name, most): list(column) for feature, column in columns},
        most,
        calibration,
    )
    probe = None
    if "p_ik" in training.features:
        states = np.array([row.response.hidden_state for row in rows])
        probe, held_out = fit_probe(states, right, training.folds)
        training.columns["p_ik", most] = held_out.tolist()

    stages = _fit_stages(training, is_cascade=budget is not None)
    if budget is not None:
        check_budget(budget, rounds_of(stages)[0])
    models = Counter(row.model for row in rows)
    return Fit(
        stages=tuple(stages),
        probe=probe if any("p_ik" in stage.features for stage in stages) else None,
        entropy_form=form,
        white_box=white_box,
        budget=budget,
        model=models.most_common(1)[0][0],
        rows=len(rows),
        rows_left_out=len(evidence) - len(rows),
        peers=peers,
    )


def _fit_stages(training: _Training, *, is_cascade: bool) -> list[Stage]:
    most, names = training.most_samples, list(training.features)
    final, strength = training.select(names, most)
    if not any(Need.SAMPLES in training.features[name].needs for name in final):
        return [training.stage(final, strength, 0)[0]]
    # A cascade starts from the best that one request gives, and keeps that as samples come in.
    opening = training.select(names, 0) if is_cascade else (training.allowed(final, 0), strength)
    early = list(dict.fromkeys([*final, *opening[0]]))
    counts = {0, *range(min(most, _EVERY_COUNT_UP_TO)), *rounds_up_to(most)}
    choices = {count: (training.allowed(early, count), strength) for count in sorted(counts)}
    choices |= {0: opening, most: (final, strength)}
    fitted = [training.stage(*choice, count) for count, choice in choices.items() if choice[0]]
    last = np.array([log_odds(p) for p in fitted[-1][1]])
    return [
        stage.replace(spread=float(np.std(last - [log_odds(p) for p in probabilities])))
        for stage, probabilities in fitted
    ]
