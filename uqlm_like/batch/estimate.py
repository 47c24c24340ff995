"""How many requests a job has left, without making any."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from uqlm_like.collectors.base import asked_last, collectors_for
from uqlm_like.collectors.generation import MOST_PROMPT_CHARACTERS, samples_to_draw
from uqlm_like.collectors.peer_answers import peers_to_ask
from uqlm_like.engine.run import Run
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need, prerequisites


@dataclass
class Estimate:
    rows: int = 0
    refused: int = 0
    """Rows that will fail without a request."""
    requests: int = 0
    without_n: int = 0
    """The requests if the server turns out to give one sample at a time."""
    to_peers: int = 0
    """The requests to other models, which have limits of their own."""
    is_ceiling: bool = False
    calls_per_min: float | None = None

    @classmethod
    def of(cls, run: Run, items: Iterable[Any], calls_per_min: float | None) -> "Estimate":
        found = cls(is_ceiling=run.stopping is not None, calls_per_min=calls_per_min)
        for item in items:
            found.rows += 1
            if not isinstance(item, Evidence) or len(item.prompt) > MOST_PROMPT_CHARACTERS:
                found.refused += 1
                continue
            found.to_peers += len(peers_to_ask(item, run.setup))
            if run.endpoints:
                found.requests += _requests(run, item, run.endpoints[0].samples_a_request)
                found.without_n += _requests(run, item, 1)
        return found

    def __str__(self) -> str:
        refused = f" ({self.refused:,} will fail: the prompt is empty or too long)"
        lines = [
            f"Rows:       {self.rows:,}{refused * bool(self.refused)}",
            f"Requests:   {'at most ' * self.is_ceiling}{self.requests + self.to_peers:,}",
        ]
        if self.without_n != self.requests:
            lines[-1] += (
                f" ({self.without_n + self.to_peers:,} if the server gives one sample a request)"
            )
        if self.to_peers:
            lines.append(f"            {self.to_peers:,} of them to peers")
        if self.calls_per_min and (minutes := int(self.requests / self.calls_per_min)):
            lines.append(f"Time:       about {minutes:,} min at the rate limit")
        return "\n".join(lines)


def _requests(run: Run, row: Evidence, samples_a_request: int) -> int:
    had, to_draw = len(row.samples), samples_to_draw(row, run.plan)
    totals = [had, had + to_draw]
    if run.stopping and to_draw:
        is_done = had in run.stopping.rounds and row.answer and _is_settled(run, row)
        totals = [had, *(count for count in run.stopping.rounds if count > had and not is_done)]
    requests = int(row.answer is None)
    requests += sum(math.ceil((b - a) / samples_a_request) for a, b in itertools.pairwise(totals))
    if row.answer and row.answer.is_blank:
        return requests
    for kind in collectors_for(run.plan.needs):
        is_outdated = totals[-1] > had and Need.SAMPLES in prerequisites(kind.makes)
        if is_outdated or kind.is_missing(row, run.setup):
            requests += kind.requests(row, run.setup, math.ceil(totals[-1] / samples_a_request))
    return requests


def _is_settled(run: Run, row: Evidence) -> bool:
    # A row that lacks its comparisons would pass for one that cannot be scored.
    is_compared = all(map(row.has, run.plan.needs - asked_last(run.plan.needs)))
    return is_compared and run.stopping is not None and run.stopping.is_settled(row)
