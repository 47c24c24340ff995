"""The default confidences, which read each answer according to its shape."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Agreement, Evidence, Generation
from uqlm_like.needs import Need
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.structure import structure_of
from uqlm_like.parts.verdicts import CONSENTS
from uqlm_like.scorers import answer_tokens
from uqlm_like.scorers.fields import weakest_field_support
from uqlm_like.scorers.registry import scorer
from uqlm_like.scorers.support import open_ended_support

# The share of its confidence that an answer loses if all references contradict one detail.
_LOSS_FOR_A_DISPUTED_DETAIL = 0.7
_LOSS_FOR_OTHER_WORDING, _CREDIT_FOR_WORDING_ALONE = 0.05, 0.01


def _belies(sample: Generation, small_talk: Generation) -> bool:
    """A "Sure!" is no harmless reply where the model would otherwise act, or refuse."""
    if sample.is_tool_call:
        return True
    if sample.parts is None or not CONSENTS.match(small_talk.compared_text):
        return False
    said = sample.compared_text[slice(*sample.parts.statement or (0, 0))]
    is_a_refusal = NEGATION.search(said) and not CONSENTS.match(sample.compared_text)
    return sample.parts.shape == "declined" or bool(is_a_refusal)


def settled_by_shape(evidence: Evidence) -> float | None:
    """The confidence of an answer that no scorer need look at, in any class."""
    if evidence.answer is None or evidence.answer.is_blank or "answer" in evidence.failures:
        return None
    match evidence.shape:
        case "small_talk":
            belied = [_belies(sample, evidence.answer) for sample in evidence.samples]
            return fmean([not each for each in belied] or [1.0])
        case "declined":
            return 0.0
        case "label" if evidence.answer.final_answer is None:
            return 0.0
        case "fields":
            structure_of(evidence.answer)  # raises where the JSON or code is broken
        case "no_answer":
            raise Unscorable("the reply was cut off by the token limit before its final answer")
    return None


def _with_wording(agreement: Agreement) -> float:
    """Among answers that are equally supported, those whose wording recurs are right more often."""
    support, overlap = agreement.support, agreement.overlap
    if overlap is None:
        return support
    loss = _LOSS_FOR_OTHER_WORDING * support * (1 - overlap)
    return support - loss + _CREDIT_FOR_WORDING_ALONE * (1 - support) * overlap


def _mean_support(agreements: Sequence[Agreement]) -> float:
    """The mean support of some references, less for a detail that many of them contradict."""
    support = fmean(map(_with_wording, agreements))
    disputes = Counter(span for each in agreements for span in each.disputes)
    share = max(disputes.values(), default=0) / len(agreements)
    return support * (1 - _LOSS_FOR_A_DISPUTED_DETAIL * share**2)


def by_claim(
    evidence: Evidence, references: Sequence[Generation], agreements: Sequence[Agreement]
) -> Evidence:
    """An open-ended answer as the scorers of claims read it, with these references for samples."""
    parts = evidence.response.parts
    support = tuple(zip(*(each.claims for each in agreements), strict=True))
    return evidence.replace(samples=references, claims=parts and parts.claims, support=support)


def with_claims(evidence: Evidence) -> Evidence:
    """`evidence` with the claims by which an open-ended answer was scored."""
    if evidence.claims is None and evidence.shape == "open_ended" and evidence.agreements:
        return by_claim(evidence, evidence.samples, evidence.agreements)
    return evidence


def confidence_from(
    evidence: Evidence, references: Sequence[Generation], agreements: Sequence[Agreement]
) -> float:
    """How well some references bear out an answer of any shape."""
    if (settled := settled_by_shape(evidence)) is not None:
        return settled
    if evidence.shape == "open_ended":
        return open_ended_support(by_claim(evidence, references, agreements))
    if evidence.shape == "fields":
        return weakest_field_support(agreements)
    return _mean_support(agreements)


@scorer(needs=[Need.AGREEMENTS])
def answer_support(evidence: Evidence) -> float:
    agreements = evidence.require(evidence.agreements, Need.AGREEMENTS)
    return confidence_from(evidence, evidence.samples, agreements)


def range_by_samples(evidence: Evidence, now: float, total: int) -> tuple[float, float]:
    """The least and the most that `answer_support` can be once the row has `total` samples."""
    count = len(evidence.samples)
    if count and (evidence.shape, now) in (("declined", 0), ("small_talk", 1)):
        return now, now
    if evidence.shape in ("fields", "small_talk"):
        return now * count / total, (now * count + total - count) / total
    if evidence.shape not in ("final_answer", "label") or not evidence.agreements:
        return 0.0, 1.0
    known, left = evidence.agreements, total - count
    disputed = tuple({span for each in known for span in each.disputes} or [(0, 0)])
    # A sample that supports the answer and disputes a detail may cost more than one that is lost.
    ends = [
        _mean_support(
            [*known, *[Agreement(support=0.5, overlap=0, disputes=disputed)] * disputing]
            + [Agreement(support=0)] * (left - disputing)
        )
        for disputing in range(left + 1)
    ]
    return min(ends), _mean_support([*known, *[Agreement(support=1)] * left])


@scorer(needs=[Need.LOGPROBS])
def answer_probability(evidence: Evidence) -> float:
    settled = settled_by_shape(evidence)
    return answer_tokens.probability_of_parts(evidence) if settled is None else settled
