"""A fitted ensemble: what is stored, and how it scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from uqlm_like.collectors.pieces import first_samples
from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Record
from uqlm_like.learn.models import Probe, Regression
from uqlm_like.learn.peer_features import FittedPeer
from uqlm_like.needs import Need
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.peers import PeerAgreement, PeerVote, peer_agreement
from uqlm_like.scorers.scoring import Scoring
from uqlm_like.scorers.semantic import EntropyForm, in_form


class Stage(Record):
    """The regression for rows with a given number of samples."""

    num_samples: int
    regression: Regression
    most_if_alone: float
    """How often the best of the labelled answers with no agreeing sample were right. Features of
    the samples alone would otherwise trust an answer because the samples agree on another one."""
    most_if_cut_off: float
    """The same for answers that hit the token limit. What they lack lowers no probability."""
    spread: float = 0.0
    """The standard deviation of the last stage's log-odds around this stage's."""

    @property
    def features(self) -> list[str]:
        return [term.feature for term in self.regression.terms]


class Fit(Record):
    """All that fitting learned.

    Agreement among three samples says less than among ten, so each count has its own stage.
    """

    stages: tuple[Stage, ...]
    """By rising number of samples. The last is for the number that the labelled rows had."""
    probe: Probe | None
    entropy_form: EntropyForm
    white_box: bool
    price: float | None = None
    """Only in fits of format 2, whose adaptive sampling stops once a row's doubt is below it."""
    budget: float | None = None
    """The number of samples that the caller asked for."""
    model: str | None
    rows: int
    rows_left_out: int
    peers: tuple[FittedPeer, ...] = ()
    """All that the labelled rows had, also those that turned out not to help."""

    @property
    def num_samples(self) -> int:
        return self.stages[-1].num_samples

    def other_model(self, name: str | None) -> str | None:
        """What is amiss, if the model of that name is known not to be the one fitted on."""
        is_other = self.model and name and name != self.model
        return f"it was fitted on the model {self.model!r}, not {name!r}" if is_other else None


def stands_alone(evidence: Evidence, count: int, features: Sequence[Scorer]) -> bool:
    """Whether none of the first `count` samples agrees with the answer, as far as features see."""
    if evidence.clusters and any(Need.CLUSTERS in feature.needs for feature in features):
        return count > 0 and evidence.clusters.of_answer not in evidence.clusters.of_samples[:count]
    answer = evidence.response.compared_identity
    return count > 0 and all(s.compared_identity != answer for s in evidence.samples[:count])


class FittedCombiner:
    """Gives a calibrated probability, by the stage that suits a row's number of samples."""

    def __init__(self, fit: Fit, candidates: Sequence[Scorer]) -> None:
        self.fit = fit
        by_name = {feature.name: in_form(feature, fit.entropy_form) for feature in candidates}
        by_name |= {peer.feature: peer.as_scorer(may_fail=True) for peer in fit.peers}
        self._candidates = candidates
        if fit.probe:
            by_name["p_ik"] = replace(by_name["p_ik"], function=fit.probe)
        used = [name for stage in reversed(fit.stages) for name in stage.features]
        self.features = {name: by_name[name] for name in used}
        self.inputs = [self.features[name] for name in fit.stages[-1].features]
        self.peers = [peer for peer in fit.peers if peer.feature in self.features]
        terms = fit.stages[-1].regression.terms
        self.description = "fitted: " + " ".join(f"{t.weight:+.4g} {t.feature}" for t in terms)

    @property
    def scoring(self) -> Scoring:
        if not self.peers:
            return Scoring(self.inputs, self)
        # The fit has weighed the peers, so their vote only gives its column and names failures.
        vote = PeerVote(PeerAgreement(), tuple(peer.name for peer in self.peers), share=0.0)
        return Scoring([*self.inputs, peer_agreement], self, vote=vote)

    def for_samples(self, count: int) -> "FittedCombiner":
        """The combiner of the stages that need no more samples than that, if there are any."""
        stages = tuple(stage for stage in self.fit.stages if stage.num_samples <= count)
        return FittedCombiner(self.fit.replace(stages=stages), self._candidates) if stages else self

    def stage_for(self, evidence: Evidence) -> Stage:
        suited = [s for s in self.fit.stages if s.num_samples <= len(evidence.samples)]
        if not suited:
            fewest = self.fit.stages[0].num_samples
            few = f"the fit takes {fewest} samples, and there are {len(evidence.samples)}"
            raise Unscorable(few if evidence.samples else evidence.why_missing(Need.SAMPLES))
        return suited[-1]

    def __call__(self, scores: Mapping[str, float], evidence: Evidence) -> float:
        stage = self.stage_for(evidence)
        if stage.num_samples and stage.num_samples < len(evidence.samples):
            evidence, scores = first_samples(evidence, stage.num_samples), {}
        values = [scores[n] if n in scores else self.features[n](evidence) for n in stage.features]
        # A peer that failed is taken to have said whatever gives the lower probability.
        failed = {peer.feature for peer in self.peers if peer.has_failed(evidence)}
        for place, term in enumerate(stage.regression.terms if failed else ()):
            values[place] = float(term.weight < 0) if term.feature in failed else values[place]
        features = [self.features[name] for name in stage.features]
        return min(
            stage.regression(values),
            stage.most_if_alone if stands_alone(evidence, stage.num_samples, features) else 1.0,
            stage.most_if_cut_off if evidence.response.truncated else 1.0,
        )
