"""The names of the pieces of evidence, and what each one rests on."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from uqlm_like.errors import unknown_name

_rests_on: dict[str, tuple[str, ...]] = {}


def declare(name: str, rests_on: Iterable[str]) -> None:
    """Make a name known as a need, together with all that it rests on, however indirectly."""
    bases = [rests_on] if isinstance(rests_on, str) else list(rests_on)
    known_needs(bases)
    ordered = (need for base in bases for need in (*_rests_on[base], base))
    _rests_on[name] = tuple(dict.fromkeys(ordered))


def prerequisites(need: str) -> tuple[str, ...]:
    """What `need` rests on, with the most basic first."""
    return _rests_on[need]


def with_prerequisites(needs: Iterable[str]) -> frozenset[str]:
    return frozenset(each for need in needs for each in (need, *_rests_on[need]))


def all_needs() -> list[str]:
    return list(_rests_on)


def known_needs(names: Iterable[str]) -> frozenset[str]:
    """These names as a set. A mistyped one raises."""
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in _rests_on:
            raise unknown_name("need", name, _rests_on)
    return frozenset(names)


class Need(StrEnum):
    """A piece of evidence that a scorer can ask for. The greedy answer is always collected.

    Each line gives the piece's name, and then the pieces that it rests on.
    """

    def __new__(cls, name: str, *rests_on: str) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        declare(name, rests_on)
        return member

    LOGPROBS = "logprobs"
    TOP_LOGPROBS = "top_logprobs", "logprobs"
    HIDDEN_STATE = "hidden_state"
    SAMPLES = "samples"
    SAMPLE_LOGPROBS = "sample_logprobs", "samples"
    CLUSTERS = "clusters", "samples"
    RELATIONS = "relations", "samples"
    AGREEMENTS = "agreements", "samples"
    SAMPLE_RELATIONS = "sample_relations", "samples"
    SIMILARITIES = "similarities", "samples"
    BERT_SCORES = "bert_scores", "samples"
    CLAIMS = "claims"
    SUPPORT = "support", "samples", "claims"
    SOURCE_CHECKS = "source_checks", "claims"
    PEERS = "peers"
    PEER_AGREEMENTS = "peer_agreements", "peers"
    PEER_SUPPORT = "peer_support", "peers", "claims"
    P_TRUE = "p_true", "samples"
    VERDICTS = "verdicts"


LOGPROB_NEEDS = frozenset({Need.LOGPROBS, Need.TOP_LOGPROBS, Need.SAMPLE_LOGPROBS})
WHITE_BOX_NEEDS = LOGPROB_NEEDS | {Need.HIDDEN_STATE}
