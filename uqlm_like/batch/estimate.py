"""How many requests a job has left, without making any."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from uqlm_like.collectors.claims import stretches
from uqlm_like.collectors.generation import MOST_PROMPT_CHARACTERS
from uqlm_like.evidence import Evidence, Need
from uqlm_like.quantifiers.engine import Run


@dataclass
class Estimate:
    rows: int = 0
    refused: int = 0
    """Rows that will fail without a request."""
    requests: int = 0
    without_n: int = 0
    """The requests if the server turns out to give one sample at a time."""
    is_ceiling: bool = False
    calls_per_min: float | None = None

    @classmethod
    def of(cls, run: Run, items: Iterable[Any], calls_per_min: float | None) -> "Estimate":
        found = cls(is_ceiling=run.adaptive is not None, calls_per_min=calls_per_min)
        for item in items:
            found.rows += 1
            if not isinstance(item, Evidence) or len(item.prompt) > MOST_PROMPT_CHARACTERS:
                found.refused += 1
            elif run.endpoints:
                found.requests += _requests(run, item, run.endpoints[0].samples_a_request)
                found.without_n += _requests(run, item, 1)
        return found

    def __str__(self) -> str:
        refused = f" ({self.refused:,} will fail: the prompt is empty or too long)"
        lines = [
            f"Rows:       {self.rows:,}{refused * bool(self.refused)}",
            f"Requests:   {'at most ' * self.is_ceiling}{self.requests:,}",
        ]
        if self.without_n != self.requests:
            lines[-1] += f" ({self.without_n:,} if the server gives one sample a request)"
        if self.calls_per_min and (minutes := int(self.requests / self.calls_per_min)):
            lines.append(f"Time:       about {minutes:,} min at the rate limit")
        return "\n".join(lines)


def _requests(run: Run, row: Evidence, samples_a_request: int) -> int:
    plan, had = run.plan, len(row.samples)
    rounds = [*run.adaptive.rule.rounds] if run.adaptive else [plan.num_samples]
    draws = plan.tops_up or row.answer is None or Need.SAMPLES in row.failures
    if not draws or (run.adaptive and had in rounds and row.answer and _is_settled(run, row)):
        rounds = []
    totals = [had, *(count for count in rounds if count > had)]
    requests = int(row.answer is None)
    requests += sum(math.ceil((b - a) / samples_a_request) for a, b in itertools.pairwise(totals))
    is_judged = Need.P_TRUE in plan.needs and not (row.answer and row.answer.is_blank)
    if is_judged and totals[-1] and (row.p_true is None or totals[-1] > had):
        is_sampled = not plan.white_box or run.endpoints[0].abilities.gives_logprobs is False
        requests += math.ceil(totals[-1] / samples_a_request) if is_sampled else 1
    if not (row.answer and row.answer.is_blank):
        requests += len(run.collector.yet_to_judge(row, plan))
        if run.collector.splitter and row.claims is None:
            requests += len(stretches(row.answer)) if row.answer else 1
    return requests


def _is_settled(run: Run, row: Evidence) -> bool:
    # A row that lacks its comparisons would pass for one that cannot be scored.
    is_compared = all(map(row.has, run.plan.needs - {Need.P_TRUE}))
    return is_compared and run.adaptive is not None and run.adaptive.is_settled(row)
