"""Applying scorers to evidence, and combining their scores into one confidence."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, runtime_checkable

from uqlm_like.errors import InputError, Unscorable, describe, unknown_name
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need, with_prerequisites
from uqlm_like.scorers import hybrid, token
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.by_shape import settled_by_shape
from uqlm_like.scorers.claims import ClaimScoring
from uqlm_like.scorers.columns import columns_for
from uqlm_like.scorers.peers import PeerAgreement, PeerVote, is_peer_agreement, peer_agreement
from uqlm_like.scorers.registry import get_scorer
from uqlm_like.scorers.semantic import EntropyForm, entropy_form

_LENGTH_NORMALIZED = (
    token.sequence_probability,
    token.monte_carlo_probability,
    hybrid.semantic_density,
    hybrid.consistency_and_confidence,
)


class Scored(NamedTuple):
    scores: dict[str, float]
    confidence: float
    error: str | None


class Combiner(Protocol):
    """Makes the confidence from some of the scores."""

    @property
    def inputs(self) -> Sequence[Scorer]:
        """The scorers that it reads. None of their scores is NaN when it is called."""
        ...

    @property
    def description(self) -> str:
        """Equal for combiners whose confidences compare."""
        ...

    def __call__(self, scores: Mapping[str, float], evidence: Evidence) -> float: ...


@runtime_checkable
class Staged(Protocol):
    """A combiner that reads other scorers where there are fewer samples."""

    def for_samples(self, count: int) -> Combiner: ...


@dataclass(frozen=True)
class WeightedMean:
    """The weighted mean of the scorers' own maps to [0, 1]."""

    inputs: Sequence[Scorer]
    weights: Sequence[float]

    @classmethod
    def of(
        cls, scorers: Sequence[Scorer], weights: Iterable[float] | Mapping[str, float] | None = None
    ) -> "WeightedMean":
        names = [scorer.name for scorer in scorers]
        if isinstance(weights, Mapping):
            for name in weights:
                if name not in names:
                    raise unknown_name("scorer in `weights`", name, names)
            weights = [weights[name] for name in names if name in weights]
        given = [1.0] * len(names) if weights is None else [float(weight) for weight in weights]
        if len(given) != len(names):
            raise InputError(f"There are {len(given)} weights for {len(names)} scorers: {names}.")
        if not all(0 <= weight < math.inf for weight in given) or not any(given):
            raise InputError(f"Weights must be finite, at least 0 and not all 0, but are {given}.")
        used = [index for index, weight in enumerate(given) if weight]
        return cls([scorers[i] for i in used], [given[i] / math.fsum(given) for i in used])

    def without(self, is_left_out: Callable[[Scorer], bool]) -> tuple["WeightedMean", float]:
        """The mean of the other scorers, which may be none, and the share that these had."""
        kept = [
            (s, w) for s, w in zip(self.inputs, self.weights, strict=True) if not is_left_out(s)
        ]
        whole = math.fsum(weight for _, weight in kept)
        mean = WeightedMean([s for s, _ in kept], [weight / whole for _, weight in kept])
        return mean, 1 - whole if len(kept) < len(self.inputs) else 0.0

    @property
    def description(self) -> str:
        terms = sorted(zip((scorer.name for scorer in self.inputs), self.weights, strict=True))
        return " + ".join(f"{weight:.4g} {name}" for name, weight in terms)

    def __call__(self, scores: Mapping[str, float], evidence: Evidence) -> float:
        parts = []
        for scorer, weight in zip(self.inputs, self.weights, strict=True):
            try:
                parts.append(weight * scorer.confidence(scores[scorer.name], evidence))
            except Unscorable as reason:
                raise Unscorable(f"{scorer.name}: {reason}") from reason
        return min(1.0, math.fsum(parts))


def choose_scorers(names: Iterable[str | Scorer], *, length_normalize: bool) -> list[Scorer]:
    """The scorers that a caller asked for."""
    chosen = [get_scorer(name) for name in names]
    columns = [scorer.name for scorer in chosen]
    if not chosen:
        raise InputError("`scorers` is empty. Leave it out to get the defaults.")
    if repeated := {name for name in columns if columns.count(name) > 1}:
        raise InputError(f"The scorer {min(repeated)!r} is listed more than once.")
    if length_normalize:
        return chosen
    return [_unnormalized(s) if s in _LENGTH_NORMALIZED else s for s in chosen]


def _unnormalized(scorer: Scorer) -> Scorer:
    function: Callable[..., float] = scorer.function
    return replace(scorer, function=functools.partial(function, normalize=False))


@dataclass(frozen=True)
class Scoring:
    """The scorers whose columns a result gets, and the way to its confidence."""

    scorers: Sequence[Scorer]
    combiner: Combiner
    also_needs: frozenset[str] = frozenset()
    """Evidence that no column reads, for fitting later."""
    by_claim: ClaimScoring | None = None
    """Set where the confidence is made from that of the answer's claims."""
    if_whole: "Scoring | None" = None
    """What takes its place under compare="whole", if anything does."""
    vote: PeerVote | None = None
    """Set where peers' answers join the confidence that the combiner gives."""

    @property
    def columns(self) -> list[str]:
        """All the columns of a result's `to_df()`."""
        is_refined = self.by_claim is not None and self.by_claim.threshold is not None
        names = [scorer.name for scorer in self.scorers]
        return columns_for(names, is_refined=is_refined, has_peers=self.vote is not None)

    @property
    def hidden(self) -> list[Scorer]:
        """The scorers that the confidence is made from, and that are no columns."""
        columns = {scorer.name for scorer in self.scorers}
        return [scorer for scorer in self.combiner.inputs if scorer.name not in columns]

    @property
    def description(self) -> str:
        """Equal where confidences compare."""
        over = f", {self.by_claim.aggregation} over claims" if self.by_claim else ""
        parts = [self.combiner.description, self.vote.description if self.vote else ""]
        return ", with ".join(filter(None, parts)) + over

    @property
    def needs(self) -> frozenset[str]:
        averaged = self.combiner.inputs if isinstance(self.combiner, WeightedMean) else ()
        return self.also_needs.union(
            *(scorer.needs for scorer in self.scorers),
            *(scorer.needs_for_confidence for scorer in averaged),
            self.vote.agreement.as_scorer().needs if self.vote else (),
        )

    def with_peers(self, names: Sequence[str]) -> "Scoring":
        """This scoring, joined by the vote of these peers. A fit has weighed its peers already."""
        mean = self.combiner
        if not isinstance(mean, WeightedMean):
            return self
        if_whole = self.if_whole and self.if_whole.with_peers(names)
        if self.vote:
            return replace(self, vote=replace(self.vote, names=tuple(names)), if_whole=if_whole)
        agreement = PeerAgreement(self.by_claim if Need.SUPPORT in self.needs else None)
        is_grounded = any(Need.SOURCE_CHECKS in scorer.needs for scorer in mean.inputs)
        vote, scorers = PeerVote(agreement, tuple(names), only_lowers=is_grounded), self.scorers
        if any(map(is_peer_agreement, scorers)):  # the caller has given it its weight
            mean, share = mean.without(is_peer_agreement)
            vote = replace(vote, share=share)
        elif all(scorer.name != peer_agreement.name for scorer in scorers):
            scorers = [*scorers, agreement.as_scorer()]
        return replace(self, scorers=scorers, combiner=mean, vote=vote, if_whole=if_whole)

    def without_vote(self) -> "Scoring":
        """What scores a row before its peers are heard."""
        scorers = [scorer for scorer in self.scorers if not is_peer_agreement(scorer)]
        return replace(self, scorers=scorers, vote=None)

    def for_samples(self, count: int) -> "Scoring":
        """With peers, few samples or none are a choice. The scorers that need more are left out."""

        def needs_more(scorer: Scorer) -> bool:
            return Need.SAMPLES in scorer.needs_for_confidence and count < scorer.min_samples

        if self.vote is None or not any(map(needs_more, [*self.scorers, *self.hidden])):
            return self
        combiner = self.combiner
        if isinstance(combiner, WeightedMean):
            combiner, _ = combiner.without(needs_more)
        elif isinstance(combiner, Staged):
            combiner = combiner.for_samples(count)
        kept = (n for n in self.also_needs if count or Need.SAMPLES not in with_prerequisites([n]))
        return replace(
            self,
            scorers=[scorer for scorer in self.scorers if not needs_more(scorer)],
            combiner=combiner,
            also_needs=frozenset(kept),
            vote=self.vote if combiner.inputs else replace(self.vote, share=1.0),
        )

    def entropy_form(self, evidence: Evidence) -> EntropyForm | None:
        """The way in which these scorers weigh a row's clusters."""
        if evidence.clusters is None:
            return None
        may_weigh = any(Need.SAMPLE_LOGPROBS in scorer.wants for scorer in self.scorers)
        return entropy_form(evidence) if may_weigh else "discrete"

    def without(self, need: str) -> "Scoring":
        """This scoring with only those columns that can do without `need`, weighed evenly."""
        kept = [scorer for scorer in self.scorers if need not in scorer.needs_for_confidence]
        if not kept:
            return self
        if_whole = self.if_whole and self.if_whole.without(need)
        mean = WeightedMean.of(self.hidden or kept)
        return Scoring(kept, mean, self.also_needs - {need}, if_whole=if_whole)

    def __call__(self, evidence: Evidence) -> Scored:
        """Never raises: what cannot be computed is NaN, and `error` says why."""
        own = self._by_combiner(evidence)
        return self.after_vote(own, evidence) if self.vote else own

    def after_vote(self, own: Scored, evidence: Evidence) -> Scored:
        """`own`, with the peers' column, their part in the confidence, and their failures."""
        assert self.vote is not None
        agreement, confidence, reasons = self.vote.outcome(own.confidence, evidence)
        column = {s.name: agreement for s in self.scorers if is_peer_agreement(s)}
        scores = own.scores | column
        in_order = {s.name: scores[s.name] for s in self.scorers if s.name in scores} | scores
        unsaid = [reason for reason in reasons if reason not in (own.error or "")]
        return Scored(in_order, confidence, "; ".join(filter(None, [own.error, *unsaid])) or None)

    def _by_combiner(self, evidence: Evidence) -> Scored:
        failed: dict[str, list[str]] = {}

        def attempt(name: str, compute: Callable[[Evidence], float]) -> float:
            try:
                return compute(evidence)
            except Exception as error:  # a user's scorer must not cost the run its evidence
                failed.setdefault(describe(error), []).append(name)
                return math.nan

        def combined(evidence: Evidence) -> float:
            if (settled := settled_by_shape(evidence)) is not None:
                return settled
            read = scores | {scorer.name: scorer(evidence) for scorer in self.hidden}
            if any(math.isnan(read[scorer.name]) for scorer in self.combiner.inputs):
                return math.nan
            return self.combiner(read, evidence)

        columns = [s for s in self.scorers if not (self.vote and is_peer_agreement(s))]
        scores = {scorer.name: attempt(scorer.name, scorer) for scorer in columns}
        confidence = attempt("confidence", combined)
        for names in failed.values():  # a reason that a column gives is not repeated
            if len(names) > 1 and names[-1] == "confidence":
                names.pop()
        reasons = [
            reason if names == list(scores) else f"{', '.join(names)}: {reason}"
            for reason, names in failed.items()
        ]
        return Scored(scores, confidence, "; ".join(reasons) or None)
