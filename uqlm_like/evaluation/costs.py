"""What one method would cost on its own, although the evidence was collected for many."""

import math
from collections.abc import Sequence, Set
from statistics import fmean
from typing import NamedTuple

from uqlm_like.collectors.base import collectors_for
from uqlm_like.evidence import Evidence, PeerAnswer
from uqlm_like.needs import Need
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.judges import judges_of


def bought_by(scorers: Sequence[Scorer]) -> set[str]:
    """The needs of these scorers, and the names of their judges."""
    return {*needs_of(scorers), *judges_of(scorers)}


class Cost(NamedTuple):
    """Means for one question, with the answer itself. NaN where usage was not recorded."""

    generations: float
    """The answer, samples, peers' answers and verdicts. One request can bring several samples."""
    requests: float
    input_tokens: float
    output_tokens: float
    local_models: str
    """Those that it runs besides, which cost time and no tokens."""

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens


def cost_of(rows: Sequence[tuple[Evidence, Set[str]]]) -> Cost:
    """The mean cost of meeting each row's needs."""
    generations, bills, local = [], [], set[str]()
    stood_in = set[str]()  # the local models whose work an LLM did
    for evidence, needs in rows:
        spent = evidence.usage.by_purpose
        made = {"answer": 1}
        if Need.SAMPLES in needs and evidence.samples:
            made["sample"] = len(evidence.samples)
        if Need.PEERS in needs:  # a fit buys only the peers that it has a feature of
            asked = [name for name in evidence.peers or () if name in needs] or evidence.peers
            made |= dict.fromkeys(map(PeerAnswer.purpose_of, asked or ()), 1)
        for kind in collectors_for(needs):
            made |= (by_llm := kind.generations(evidence, needs))
            (stood_in if by_llm else local).add(kind.local_model)
        generations.append(sum(made.values()))
        if made.keys() <= spent.keys():
            bills.append([sum(part) for part in zip(*map(spent.__getitem__, made), strict=True)])
    local -= {"", *stood_in}
    requests, read, written = map(fmean, zip(*bills or [[math.nan] * 3], strict=True))
    if not read + written:  # the provider counts no tokens
        read = written = math.nan
    return Cost(fmean(generations), requests, read, written, ", ".join(sorted(local)))


def prices(costs: dict[str, Cost]) -> tuple[str, dict[str, float]]:
    """A unit that is known for every method, and each one's cost in it."""
    unit = "generations" if any(math.isnan(cost.tokens) for cost in costs.values()) else "tokens"
    return unit, {name: getattr(cost, unit) for name, cost in costs.items()}
