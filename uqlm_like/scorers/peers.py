"""How far other models' answers bear out the answer, and their part in its confidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from uqlm_like.errors import Unscorable, describe
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need, with_prerequisites
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.by_shape import by_claim, confidence_from, settled_by_shape
from uqlm_like.scorers.claims import ClaimScoring, ScoredClaim, aggregate
from uqlm_like.scorers.registry import register

# All the model's own samples count as one voice, since they share its mistakes. It is a little
# weaker than a peer's, so that one peer against any number of samples ends below a half.
OWN_VOICE = 0.8
_NO_ANSWER = "no peer gave an answer"


def _as_only_sample(evidence: Evidence, name: str) -> Evidence | None:
    """The row as the scorers of claims read it, with one peer in place of its samples."""
    reply = evidence.peer_replies[name]
    if evidence.peer_support is not None:
        support = tuple((relation,) for relation in evidence.peer_support[name])
        return evidence.replace(samples=(reply,), support=support)
    if evidence.shape == "open_ended" and evidence.peer_agreements is not None:
        return by_claim(evidence, [reply], [evidence.peer_agreements[name]])
    return None


@dataclass(frozen=True)
class PeerAgreement:
    """The mean agreement of the peers. One that declined is left out, and one that failed has 0."""

    by_claim: ClaimScoring | None = None
    """Set where the answer is compared claim by claim, whatever its shape."""

    @property
    def need(self) -> Need:
        return Need.PEER_SUPPORT if self.by_claim else Need.PEER_AGREEMENTS

    def as_scorer(self) -> Scorer:
        return Scorer("peer_agreement", self, with_prerequisites([self.need]))

    def of_one(self, evidence: Evidence, name: str) -> float:
        """How far a peer that has answered bears out the answer."""
        piece = evidence.require(evidence.piece(self.need), self.need)
        if self.by_claim and (alone := _as_only_sample(evidence, name)):
            confidences = [claim.confidence for claim in self.by_claim.claims(alone)]
            return aggregate(self.by_claim.aggregation, confidences)
        return confidence_from(evidence, [evidence.peer_replies[name]], [piece[name]])

    def of_each(self, evidence: Evidence) -> dict[str, float]:
        """By name, for the peers that have answered."""
        return {name: self.of_one(evidence, name) for name in evidence.peer_replies}

    def __call__(self, evidence: Evidence) -> float:
        if not (votes := self.of_each(evidence)):
            raise Unscorable(_NO_ANSWER)
        return fmean([*votes.values(), *[0.0] * len(failures_of(evidence))])


def failures_of(evidence: Evidence) -> list[str]:
    peers = (evidence.peers or {}).items()
    return [f"the peer {name!r} failed: {peer.failure}" for name, peer in peers if peer.failure]


@dataclass(frozen=True)
class PeerVote:
    """Joins the peers' agreement to the confidence that an answer has without them."""

    agreement: PeerAgreement
    names: tuple[str, ...]
    share: float | None = None
    """The peers' part in the confidence, if the caller's weights fix it."""
    only_lowers: bool = False
    """For a check against sources, which no other model's agreement can make up for."""

    @property
    def description(self) -> str:
        weighted = "" if self.share in (None, 1) else f"{self.share:.4g} "
        return "" if self.share == 0 else f"{weighted}peer_agreement"

    def votes(self, evidence: Evidence) -> list[float]:
        """A failure must not pass for consent, so it counts as a vote against."""
        return [*self.agreement.of_each(evidence).values(), *[0.0] * len(failures_of(evidence))]

    def scores(self, evidence: Evidence) -> dict[str, float]:
        """By name, the agreement of each peer that could be compared."""
        try:
            return self.agreement.of_each(evidence)
        except Unscorable:
            return {}

    def share_of(self, count: int) -> float:
        """The part in the confidence that so many votes have."""
        if not count:
            return 0.0
        return count / (count + OWN_VOICE) if self.share is None else self.share

    def joined(self, own: float, votes: Sequence[float]) -> float:
        """The confidence of an answer or of a part of it. A share of 1 does not read `own`."""
        if not (share := self.share_of(len(votes))):
            return own
        both = fmean(votes) if share == 1 else own + share * (fmean(votes) - own)
        return min(own, both) if self.only_lowers else both

    def of_part(self, own: float, votes: Sequence[float], evidence: Evidence) -> float:
        """The confidence of a claim or a field, given the votes of the peers that answered.

        A fit weighs its peers for the answer as a whole, so for a part they count as usual.
        """
        if math.isnan(own) and not votes:
            return own
        vote = replace(self, share=1.0 if math.isnan(own) else self.share or None)
        return vote.joined(own, [*votes, *[0.0] * len(failures_of(evidence))])

    def label_probabilities(
        self, own: Mapping[str, float], labels: Sequence[str], evidence: Evidence
    ) -> dict[str, float]:
        given = [reply.final_answer for reply in evidence.peer_replies.values()]
        if not (given and evidence.shape):
            return dict(own)
        return {
            label: self.of_part(own.get(label, math.nan), [g == label for g in given], evidence)
            for label in labels
        }

    def outcome(self, own: float, evidence: Evidence) -> tuple[float, float, list[str]]:
        """A row's `peer_agreement`, its confidence, and what went wrong."""
        reasons, is_needed = failures_of(evidence), self.share == 1
        try:
            evidence.response  # noqa: B018 - raises where there is no answer to score
            is_settled, votes = settled_by_shape(evidence) is not None, self.votes(evidence)
        except Unscorable as reason:
            return math.nan, own if self.share == 0 else math.nan, [describe(reason), *reasons]
        agreement = fmean(votes) if len(votes) > len(reasons) else math.nan
        if is_settled:
            return agreement, own, reasons
        if is_needed and math.isnan(agreement):
            return agreement, math.nan, reasons or [_NO_ANSWER]
        return agreement, own if math.isnan(own) else self.joined(own, votes), reasons

    def claims(
        self, own: Sequence[ScoredClaim], scoring: ClaimScoring, evidence: Evidence
    ) -> tuple[ScoredClaim, ...]:
        """The claims, each with the peers' votes on it in its confidence."""
        rows = [row for name in evidence.peer_replies if (row := _as_only_sample(evidence, name))]
        by_peer = [scoring.claims(row) for row in rows]
        if self.only_lowers or len(rows) < len(evidence.peer_replies) or not (own or rows):
            return tuple(own)
        claims = []
        for place, claim in enumerate(own or by_peer[0]):
            votes = [each[place].confidence for each in by_peer]
            confidence = self.of_part(claim.confidence if own else math.nan, votes, evidence)
            scores = (claim.scores if own else {}) | {"peer_agreement": fmean(votes or [math.nan])}
            removed = scoring.threshold is not None and not confidence >= scoring.threshold
            claims.append(claim.replace(confidence=confidence, scores=scores, removed=removed))
        return tuple(claims)


def is_peer_agreement(scorer: Scorer) -> bool:
    """A user's own scorer may have the same name."""
    return isinstance(scorer.function, PeerAgreement)


peer_agreement = register(PeerAgreement().as_scorer())
