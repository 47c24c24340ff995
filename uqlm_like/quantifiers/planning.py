"""Working out what a run must collect, and refusing one that cannot work."""

import operator
import warnings
from collections.abc import Sequence

from uqlm_like.collectors.draft import Plan
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, Need
from uqlm_like.learn.thresholds import Certificate, Sampling
from uqlm_like.quantifiers.engine import Run
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.judges import judges_of
from uqlm_like.scorers.scoring import Scoring

MOST_SAMPLES = 1000
_ARGUMENT_FOR = {
    Need.LOGPROBS: "logprobs_results",
    Need.TOP_LOGPROBS: "logprobs_results with top_logprobs",
    Need.HIDDEN_STATE: "responses as messages with hidden states",
    Need.SAMPLES: "sampled_responses",
    Need.SAMPLE_LOGPROBS: "sampled_logprobs_results",
}


def sampling_for(
    default: Sampling,
    num_responses: int | None,
    adaptive: bool | None,
    threshold: float | Certificate | None = None,
) -> Sampling:
    """The caller's choices, filled in from the certificate if there is one, else from `default`."""
    certified = threshold.sampling if isinstance(threshold, Certificate) else None
    default = certified or default
    count = default.num_responses if num_responses is None else num_responses
    is_whole = hasattr(count, "__index__") and not isinstance(count, bool)
    if not is_whole or not 0 <= count <= MOST_SAMPLES:
        raise InputError(f"`num_responses` is a whole number up to {MOST_SAMPLES}, not {count!r}.")
    adaptive = default.adaptive if adaptive is None else bool(adaptive)
    # Scores certified at a fixed count may still be cut short where the decision is safe.
    if (
        certified
        and certified.num_responses
        and (count != certified.num_responses or certified.adaptive > adaptive)
    ):
        raise InputError(
            f"The certificate holds for num_responses={certified.num_responses} and "
            f"adaptive={certified.adaptive}. Use those, or certify again."
        )
    return Sampling(num_responses=operator.index(count), adaptive=adaptive)


def warn_if_uncertified(own: float | Certificate | None, sampling: Sampling) -> None:
    """For a run that departs from the way in which a quantifier's own threshold was certified."""
    if isinstance(own, Certificate) and own.sampling not in (None, sampling):
        warnings.warn(
            "This run samples in another way than its quantifier's threshold was certified for, "
            "so that threshold promises nothing about these scores.",
            stacklevel=4,
        )


def plan_for(scoring: Scoring, num_samples: int, *, white_box: bool) -> Plan:
    scorers, needs = scoring.scorers, scoring.needs
    wants = frozenset[Need]().union(*(scorer.wants for scorer in scorers if white_box))
    for scorer in scorers:
        if Need.SAMPLES in scorer.needs_for_confidence and num_samples < scorer.min_samples:
            raise InputError(
                f"{scorer.name} needs at least {scorer.min_samples} samples, not {num_samples}."
            )
    count = num_samples if Need.SAMPLES in needs else 0
    return Plan(needs, wants, count, white_box, judges=tuple(judges_of(scorers)))


def check_given(
    scorers: Sequence[Scorer], evidence: Sequence[Evidence], *, can_ask: bool, draws: bool
) -> None:
    """Raise if a scorer needs something that no row has and no request can bring."""
    answered = [row for row in evidence if row.answer and not row.answer.is_blank]
    for scorer in scorers if answered else ():
        needs = {need for need in scorer.needs if not any(row.has(need) for row in answered)}
        if Need.P_TRUE in needs and not can_ask:
            raise InputError(f"{scorer.name} asks the model, so it needs `llm` and `prompts`.")
        if draws:
            needs -= {Need.SAMPLES, Need.SAMPLE_LOGPROBS}
        for need, argument in _ARGUMENT_FOR.items():
            if need in needs:
                raise InputError(f"{scorer.name} needs {argument}, and no row has them.")


def check_askable(run: Run, evidence: Sequence[Evidence]) -> None:
    """Raise if given answers must go to a judge or be split into claims, and cannot."""
    collector = run.collector
    splits = Need.CLAIMS in run.plan.needs and collector.settings.granularity == "claim"
    for row in evidence:
        if row.answer is None or row.answer.is_blank:
            continue
        if splits and row.claims is None and collector.splitter is None:
            raise InputError(
                'granularity="claim" needs a model to split answers: give `llm` or '
                '`claim_decomposition_llm`, or use granularity="sentence".'
            )
        for judge, _, endpoint in collector.yet_to_judge(row, run.plan):
            if not (row.prompt or row.messages):
                raise InputError(f"{judge.name} reads the question, so it needs `prompts`.")
            if endpoint is None and not run.endpoints:
                raise InputError(f"{judge.name} asks the model, so it needs `llm` and `prompts`.")
