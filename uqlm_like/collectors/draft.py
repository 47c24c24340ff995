"""One prompt's evidence while it is being collected, and the plan that it is collected to."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.meaning import Meanings
from uqlm_like.concurrency import together
from uqlm_like.errors import Unscorable, describe
from uqlm_like.evidence import Evidence, Generation, Need
from uqlm_like.llm.client import Bill, Endpoint
from uqlm_like.llm.request import Ask
from uqlm_like.text import digest

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """What to collect for each prompt."""

    needs: frozenset[Need]
    wants: frozenset[Need]
    """Collected only where the model gives them."""
    num_samples: int
    white_box: bool
    """Whether logprobs may be asked for at all."""
    generates: bool = True
    """False when the answers were given, and the model is at most asked about them."""
    tops_up: bool = True
    """Whether a row that already has its answer gets the samples that it lacks."""

    judges: tuple[str, ...] = ()
    """The names of those whose verdicts are needed."""
    rule: str = ""
    """Says how adaptive sampling stops, for those who must notice a change."""

    def for_round(self, num_samples: int) -> "Plan":
        """One round of adaptive sampling. P(True) waits until the samples are complete."""
        return replace(self, needs=self.needs - {Need.P_TRUE}, num_samples=num_samples)

    def asks(self, need: Need) -> bool:
        return need in self.needs or need in self.wants


@dataclass
class Draft:
    """The mutable state of one row, owned by the one task that works on it."""

    evidence: Evidence
    endpoints: list[Endpoint]
    """The model that answers this prompt, then the fallbacks that are left."""
    on_paid: Callable[[Evidence], None] | None = None
    """Hears of each change that cost a request, so that a checkpoint can keep it."""
    bill: Bill = field(default_factory=Bill)
    message: BaseMessage | None = None
    """The greedy answer as the model returned it."""
    meanings: Meanings | None = None

    def __post_init__(self) -> None:
        self.bill.usage = self.evidence.usage

    def update(self, **changes: Any) -> None:
        self.evidence = self.evidence.replace(**changes, usage=self.bill.usage)

    def keep(self, **changes: Any) -> None:
        """An update with something that cost a request."""
        self.update(**changes)
        if self.on_paid:
            self.on_paid(self.evidence)

    async def ask_each(
        self,
        endpoint: Endpoint,
        requests: Sequence[Sequence[BaseMessage]],
        ask: Ask,
        read: Callable[[Generation], T],
    ) -> list[T]:
        """The replies that one piece is made from. If one fails, the others stay paid for."""

        async def one(messages: Sequence[BaseMessage]) -> T | Unscorable:
            request = json.dumps([endpoint.name, *(message.text for message in messages)])
            key = digest(request).hex()
            try:
                if kept := (self.evidence.unfinished or {}).get(key):
                    return read(kept)
                reply = (await endpoint.answer(list(messages), ask, self.bill)).generation
                value = read(reply)
            except Unscorable as failure:
                return failure
            self.keep(unfinished=(self.evidence.unfinished or {}) | {key: reply})
            return value

        values = []
        for outcome in await together(*map(one, requests)):
            if isinstance(outcome, Unscorable):
                raise outcome
            values.append(outcome)
        return values

    def record(self, piece: str, failure: Unscorable | None) -> None:
        """Note why a piece of evidence is missing, or that it no longer is."""
        if (
            failure is None
            and not self.evidence.failures
            and self.evidence.usage is self.bill.usage
        ):
            return
        failures = {name: why for name, why in self.evidence.failures.items() if name != piece}
        self.update(failures=failures | ({str(piece): describe(failure)} if failure else {}))
