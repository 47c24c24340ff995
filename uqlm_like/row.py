"""One prompt's outcome."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from uqlm_like.evidence import Evidence, Generation, Record
from uqlm_like.scorers.claims import ScoredClaim
from uqlm_like.scorers.columns import LEADING_COLUMNS, REFINED_COLUMNS, trailing_columns
from uqlm_like.scorers.fields import ScoredField
from uqlm_like.scorers.refining import Refined
from uqlm_like.scorers.semantic import EntropyForm


def _commonest(texts: Sequence[str]) -> str:
    return max(texts, key=texts.count)


@dataclass(frozen=True)
class Meaning:
    """Samples and peers' answers that say the same thing."""

    members: tuple[str, ...]
    share: float
    has_answer: bool
    """Whether the greedy answer means this too."""
    peers: tuple[str, ...] = ()
    """The names of the peers that say it. Their answers are the last of `members`."""
    final_answer: str | None = None
    """The commonest of the members' final answers."""

    @property
    def text(self) -> str:
        """The commonest wording."""
        return _commonest(self.members)


@dataclass(frozen=True)
class PeerResult:
    """What one peer said of a prompt, and what that cost."""

    name: str
    response: str | None
    final_answer: str | None
    agreement: float
    """How far it bears out the answer. NaN if it declined or failed."""
    declined: bool
    error: str | None
    input_tokens: int
    output_tokens: int

    @property
    def stance(self) -> str:
        """In a word: "agrees", "disagrees", "declined", "failed", or "not compared"."""
        if self.declined or self.error:
            return "declined" if self.declined else "failed"
        if math.isnan(self.agreement):
            return "not compared"
        return "agrees" if self.agreement >= 0.5 else "disagrees"


class Row(Record):
    """The answer to one prompt, its scores, and the evidence behind them."""

    index: int
    """The prompt's position in the run's input."""
    confidence: float
    """In [0, 1], higher is surer. NaN where it could not be computed."""
    scores: dict[str, float]
    error: str | None
    """Why a score is NaN."""
    evidence: Evidence
    semantic_entropy_form: EntropyForm | None = None
    """Whether likelihoods or counts weighed the clusters; None without clusters."""
    claims: tuple[ScoredClaim, ...] = ()
    """Empty unless the answer was scored claim by claim."""
    refined: Refined | None = None
    fields: tuple[ScoredField, ...] = ()
    """Empty unless the answer is JSON, a tool call or code."""
    peer_scores: dict[str, float] = Field(default_factory=dict)
    """By name, the agreement of each peer that answered. `peers` says more."""
    label_probabilities: dict[str, float] = Field(default_factory=dict)
    """With `labels`, each one's share of the samples, or its probability in the one reply."""

    @property
    def prompt(self) -> str:
        return self.evidence.prompt

    @property
    def response(self) -> str | None:
        """The greedy answer; None if its request failed."""
        return self.evidence.answer.text if self.evidence.answer else None

    @property
    def final_answer(self) -> str | None:
        """The label, or the part of `response` that answers. None for an open-ended text."""
        return self.evidence.answer.final_answer if self.evidence.answer else None

    @property
    def declined(self) -> bool:
        """Whether the model said that it does not know, or will not answer."""
        return self.evidence.shape == "declined"

    @property
    def disputed_details(self) -> list[str]:
        """The sentences beside the final answer that others contradict, most disputed first."""
        found = [*(self.evidence.agreements or ()), *(self.evidence.peer_agreements or {}).values()]
        spans = Counter(span for each in found for span in each.disputes)
        text = self.evidence.answer.compared_text if self.evidence.answer else ""
        return [text[start:end] for (start, end), _ in spans.most_common()]

    @property
    def refined_response(self) -> str | None:
        """The answer without its doubtful claims, where `LongTextUQ` was asked for that."""
        return self.refined.text if self.refined else None

    @property
    def refined_confidence(self) -> float:
        return self.refined.confidence if self.refined else math.nan

    @property
    def sampled_responses(self) -> list[str]:
        return [sample.text for sample in self.evidence.samples]

    @property
    def peer_responses(self) -> list[str | None]:
        """Each peer's answer; None if its request failed."""
        return [peer.response for peer in self.peers]

    @property
    def peers(self) -> list[PeerResult]:
        spent = self.evidence.usage.by_purpose
        return [
            PeerResult(
                name,
                peer.reply.text if peer.reply else None,
                peer.reply.final_answer if peer.reply else None,
                self.peer_scores.get(name, math.nan),
                peer.declined,
                peer.failure,
                *spent.get(peer.purpose_of(name), (0, 0, 0))[1:],
            )
            for name, peer in (self.evidence.peers or {}).items()
        ]

    @property
    def num_samples(self) -> int:
        return len(self.evidence.samples)

    @property
    def input_tokens(self) -> int:
        return self.evidence.usage.input_tokens

    @property
    def output_tokens(self) -> int:
        return self.evidence.usage.output_tokens

    @property
    def truncated(self) -> bool:
        """Whether the greedy answer was cut off by a token limit."""
        return self.evidence.answer is not None and self.evidence.answer.truncated

    @property
    def greedy(self) -> bool | None:
        """False when the model would not take temperature 0; None for an answer that was given."""
        return self.evidence.greedy

    def _meaning_labels(self) -> tuple[Sequence[object], object]:
        """Values that are equal where meanings are: one for each sample, and the answer's."""
        evidence = self.evidence
        if evidence.clusters:
            return evidence.clusters.of_samples, evidence.clusters.of_answer
        own = evidence.answer.compared_identity if evidence.answer else None
        return [sample.compared_identity for sample in evidence.samples], own

    def _by_meaning(self, peers: Mapping[str, Generation]) -> list[Meaning]:
        """The samples and these peers' answers in groups, largest first."""
        evidence = self.evidence
        labels, own = self._meaning_labels()
        groups: dict[object, tuple[list[Generation], list[str]]] = defaultdict(lambda: ([], []))
        for label, sample in zip(labels, evidence.samples, strict=True):
            groups[label][0].append(sample)
        wordings = (sample.compared_identity for sample in evidence.samples)
        label_of = dict(zip(wordings, labels, strict=True))
        for name, reply in peers.items():
            wording, agrees = reply.compared_identity, self.peer_scores.get(name, 0) >= 0.5
            replies, names = groups[own if agrees else label_of.get(wording, wording)]
            replies.append(reply)
            names.append(name)
        count = self.num_samples + len(peers)
        found = [
            Meaning(
                tuple(reply.text for reply in replies),
                len(replies) / count,
                label == own,
                tuple(names),
                _commonest([reply.final_answer or "" for reply in replies]) or None,
            )
            for label, (replies, names) in groups.items()
        ]
        return sorted(found, key=lambda meaning: (-meaning.share, not meaning.has_answer))

    @property
    def meanings(self) -> list[Meaning]:
        """Who said what, largest group first. Samples that no scorer clustered go by wording."""
        peers = (self.evidence.peers or {}).items()
        return self._by_meaning({name: p.reply for name, p in peers if p.reply and not p.failure})

    @property
    def majority_response(self) -> str | None:
        """A sample with the commonest meaning. `confidence` is not about this one."""
        texts = self.sampled_responses
        if not texts:
            return None
        if 2 * texts.count(commonest := _commonest(texts)) > len(texts):
            return commonest
        labels, own = self._meaning_labels()
        largest = max(labels, key=lambda label: (labels.count(label), label == own))
        return _commonest([t for t, label in zip(texts, labels, strict=True) if label == largest])

    def to_dict(self) -> dict[str, Any]:
        """The columns of `UQResult.to_df()`."""
        trailing = trailing_columns(self.scores, has_peers=bool(self.evidence.peers))
        return {
            **{name: getattr(self, name) for name in LEADING_COLUMNS},
            **self.scores,
            **{name: getattr(self, name) for name in trailing},
            **{name: getattr(self, name) for name in (REFINED_COLUMNS if self.refined else ())},
        }

    def __eq__(self, other: object) -> bool:
        # Through JSON, so that a row with NaN in it equals its own copy.
        return isinstance(other, Row) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash((self.index, self.prompt, self.response))

    def __repr__(self) -> str:
        error = f", error={self.error!r}" if self.error else ""
        texts = f"prompt={self.prompt[:80]!r}, response={self.response!r}"
        return f"Row({texts}, confidence={self.confidence:.3f}{error})"

    __str__ = __repr__

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        from uqlm_like.display import row_html

        return row_html(self)
