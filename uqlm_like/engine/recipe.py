"""A recipe: all that decides how a quantifier scores, apart from the model that answers."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from uqlm_like.collectors.base import collectors_for
from uqlm_like.collectors.setup import Plan, Resources, Setup
from uqlm_like.errors import InputError
from uqlm_like.needs import Need
from uqlm_like.reuse import Key
from uqlm_like.scorers.judges import judges_of
from uqlm_like.scorers.scoring import Scoring
from uqlm_like.settings import Compare, Sampling

MOST_SAMPLES = 1000


def checked_count(count: Any) -> int:
    is_whole = hasattr(count, "__index__") and not isinstance(count, bool)
    if not is_whole or not 0 <= count <= MOST_SAMPLES:
        raise InputError(f"`num_responses` is a whole number up to {MOST_SAMPLES}, not {count!r}.")
    return operator.index(count)


@dataclass(frozen=True)
class Recipe:
    """It never changes. A variant is a copy, made with `dataclasses.replace`."""

    scoring: Scoring
    resources: Resources
    sampling: Sampling = field(default_factory=lambda: Sampling(num_responses=5))
    """How a run samples unless it is told otherwise."""
    white_box: bool = True
    """Whether logprobs may be asked for."""
    most_samples: int = MOST_SAMPLES
    optional: frozenset[str] = frozenset()
    """The needs to do without where the model cannot meet them, instead of ending the run."""

    def with_settings(self, **changes: Any) -> "Recipe":
        settings = self.resources.settings.replace(**changes)
        return replace(self, resources=replace(self.resources, settings=settings))

    def comparing(self, compare: Compare, labels: Sequence[str] = ()) -> "Recipe":
        """This recipe with that comparison, and with the scoring that goes with it."""
        scoring = (compare == "whole" and self.scoring.if_whole) or self.scoring
        return replace(self.with_settings(compare=compare, labels=tuple(labels)), scoring=scoring)

    def keeping(self, compare: Compare | None, labels: Sequence[str] = ()) -> "Recipe":
        """The recipe for work that was stored with that comparison, unless the caller named one."""
        if compare is None or self.resources.is_comparison_named:
            return self
        return self.comparing(compare, labels)

    def with_peers(self, given: Iterable[str] = ()) -> "Recipe":
        """This recipe with a vote for its own peers, and for those whose answers are `given`."""
        earlier = self.scoring.vote.names if self.scoring.vote else ()
        names = list(dict.fromkeys([*(p.name for p in self.resources.peers), *earlier, *given]))
        if not names and Need.PEERS not in self.scoring.needs:
            return self
        return replace(self, scoring=self.scoring.with_peers(names))

    def plan(self, num_responses: int | None = None) -> Plan:
        """What a run collects for each prompt, at most."""
        asked = self.sampling.num_responses if num_responses is None else num_responses
        scoring = self.scoring.for_samples(count := checked_count(asked))
        scorers, needs = scoring.scorers, scoring.needs
        for scorer in (*scorers, *scoring.hidden):
            if Need.SAMPLES in scorer.needs_for_confidence and count < scorer.min_samples:
                raise InputError(
                    f"{scorer.name} needs at least {scorer.min_samples} samples, not {count}."
                )
        wants = frozenset[str]().union(*(scorer.wants for scorer in scorers if self.white_box))
        if self.resources.settings.labels and Need.LOGPROBS in needs:
            wants |= {Need.TOP_LOGPROBS}  # they give the other labels' probabilities
        return Plan(
            needs - self.optional,
            wants | (needs & self.optional),
            min(count, self.most_samples) if Need.SAMPLES in needs else 0,
            self.white_box,
            tuple(judges_of(scorers).values()),
        )


def keys_of(setup: Setup) -> dict[str, Key]:
    """For each piece that a setup needs, what would make it."""
    return {str(kind.makes): kind.key(setup) for kind in collectors_for(setup.plan.needs)}
