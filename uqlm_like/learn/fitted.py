"""A fitted ensemble: what is stored, and how it scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Need, Record
from uqlm_like.learn.models import Probe, Regression
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.semantic import EntropyForm, in_form


class Stage(Record):
    """The regression for rows with a given number of samples."""

    num_samples: int
    regression: Regression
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
    price: float = 0.0
    """The doubt that a row must have left, in adaptive sampling, to be worth more samples."""
    budget: float | None = None
    """The mean number of samples that the caller asked for."""
    model: str | None
    rows: int
    rows_left_out: int

    @property
    def num_samples(self) -> int:
        return self.stages[-1].num_samples


class FittedCombiner:
    """Gives a calibrated probability, by the stage that suits a row's number of samples."""

    def __init__(self, fit: Fit, candidates: Sequence[Scorer]) -> None:
        self.fit = fit
        by_name = {feature.name: in_form(feature, fit.entropy_form) for feature in candidates}
        if fit.probe:
            by_name["p_ik"] = replace(by_name["p_ik"], function=fit.probe)
        used = [name for stage in reversed(fit.stages) for name in stage.features]
        self.features = {name: by_name[name] for name in used}
        self.inputs = [self.features[name] for name in fit.stages[-1].features]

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
            evidence, scores = evidence.first_samples(stage.num_samples), {}
        return stage.regression(
            [scores[n] if n in scores else self.features[n](evidence) for n in stage.features]
        )
