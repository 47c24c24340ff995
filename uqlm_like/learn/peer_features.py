"""One feature for each peer, so that a fit learns how far to trust it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Record
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.peers import PeerAgreement, peer_agreement


class FittedPeer(Record):
    name: str
    model: str | None
    """None where its answers were given."""
    usual_agreement: float
    """Its mean over the labelled rows. A peer that declines is given this, which says nothing."""

    @property
    def feature(self) -> str:
        return f"peer_agreement[{self.name}]"

    def as_scorer(self, *, may_fail: bool) -> Scorer:
        """With `may_fail`, a failure counts as disagreeing. Without, the row has no score."""
        return Scorer(self.feature, _OnePeer(self, may_fail), peer_agreement.needs)

    def has_failed(self, evidence: Evidence) -> bool:
        answer = (evidence.peers or {}).get(self.name)
        return answer is not None and answer.failure is not None


@dataclass(frozen=True)
class _OnePeer:
    peer: FittedPeer
    may_fail: bool

    def __call__(self, evidence: Evidence) -> float:
        name = self.peer.name
        if (answer := (evidence.peers or {}).get(name)) is None:
            raise Unscorable(f"the row has no answer of the peer {name!r}")
        if answer.failure and not self.may_fail:
            raise Unscorable(f"the peer {name!r} failed: {answer.failure}")
        if answer.has_answered:
            return PeerAgreement().of_one(evidence, name)
        return 0.0 if answer.failure else self.peer.usual_agreement


def peers_in(rows: Sequence[Evidence]) -> tuple[FittedPeer, ...]:
    """The peers of these rows, in their order."""
    compared = [row for row in rows if row.peer_agreements is not None]
    agreements = [PeerAgreement().of_each(row) for row in compared]
    found = []
    for name in dict.fromkeys(name for row in rows for name in row.peers or ()):
        answers = [row.peers[name] for row in rows if row.peers and name in row.peers]
        [(model, _)] = Counter(answer.key.get("model") for answer in answers).most_common(1)
        usual = fmean([each[name] for each in agreements if name in each] or [0.5])
        found.append(FittedPeer(name=name, model=model, usual_agreement=usual))
    return tuple(found)
