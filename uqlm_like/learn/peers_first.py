"""Adaptive sampling with peers, who may leave the samples nothing to decide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from uqlm_like.collectors.base import asked_last
from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence
from uqlm_like.learn.posterior import Posterior
from uqlm_like.learn.stopping import Adaptive
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.scoring import Scored, Scoring


@dataclass(frozen=True)
class PeersFirst(Adaptive):
    """The peers' votes are known after the first round, and move the threshold for the samples."""

    scoring: Scoring

    @property
    def rounds(self) -> Sequence[int]:
        """Samples wait for the peers only where unanimous peers decide, whichever way they vote.

        Elsewhere most rows need samples anyway, and waiting would cost them a round trip.
        """
        rounds, threshold, vote = self.rule.rounds, self.rule.goal.threshold, self.scoring.vote
        if vote is None or threshold is None or 0 in rounds or asked_last(needs_of(self.scorers)):
            return rounds
        share = vote.share_of(len(vote.names))
        return [0, *rounds] if 1 - share < threshold <= share and not vote.only_lowers else rounds

    def is_settled(self, evidence: Evidence) -> bool:
        rule, threshold, vote = self.rule, self.rule.goal.threshold, self.scoring.vote
        if vote is None or threshold is None or not isinstance(rule, Posterior):
            return super().is_settled(evidence)
        try:
            votes = vote.votes(evidence)
        except Unscorable:  # scoring meets the same error, and reports it
            return True
        if (vote.joined(0.0, votes) >= threshold) == (vote.joined(1.0, votes) >= threshold):
            return True
        share = vote.share_of(len(votes))
        needed = (threshold - share * fmean(votes or [0.0])) / (1 - share)
        goal = replace(rule.goal, threshold=max(needed, threshold) if vote.only_lowers else needed)
        has_begun = len(evidence.samples) >= rule.rounds[0] or evidence.answer is None
        return has_begun and Adaptive(replace(rule, goal=goal)).is_settled(evidence)

    def __call__(self, evidence: Evidence) -> Scored:
        return self.scoring.after_vote(super().__call__(evidence), evidence)
