"""One prompt's evidence while it is being collected."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.field_meaning import FieldMeanings
from uqlm_like.collectors.final_meaning import FinalMeanings
from uqlm_like.collectors.meaning import Meanings
from uqlm_like.collectors.setup import Setup
from uqlm_like.concurrency import together
from uqlm_like.errors import Unscorable, describe
from uqlm_like.evidence import Evidence, Generation
from uqlm_like.llm.client import Bill, Endpoint
from uqlm_like.llm.request import Ask
from uqlm_like.text import digest

T = TypeVar("T")


@dataclass
class Draft:
    """The mutable state of one row, owned by the one task that works on it."""

    evidence: Evidence
    setup: Setup
    on_paid: Callable[[Evidence], None] | None = None
    """Hears of each change that cost a request, so that a checkpoint can keep it."""
    endpoints: list[Endpoint] = field(init=False)
    """The model that answers this prompt, then the fallbacks that are left."""
    bill: Bill = field(default_factory=Bill)
    message: BaseMessage | None = None
    """The greedy answer as the model returned it."""
    has_asked_peers: bool = False
    meanings: Meanings | None = None
    final_meanings: FinalMeanings | None = None
    field_meanings: FieldMeanings | None = None
    paraphrased_labels: dict[str, str | None] = field(default_factory=dict)
    """For each reply that names no label, the one that it means."""

    def __post_init__(self) -> None:
        self.bill.usage = self.evidence.usage
        self.endpoints = self.setup.endpoints_for(self.evidence)

    def update(self, **changes: Any) -> None:
        self.evidence = self.evidence.replace(**changes, usage=self.bill.usage)

    def keep(self, **changes: Any) -> None:
        """An update with something that cost a request."""
        self.update(**changes)
        if self.on_paid:
            self.on_paid(self.evidence)

    async def ask(self, messages: Sequence[BaseMessage], purpose: str) -> Generation:
        """Put a question of our own to the model that answered, and bill the row for it."""
        endpoint = self.endpoints[0].for_plain_text()
        reply = await endpoint.answer(list(messages), Ask(0.0, purpose=purpose), self.bill)
        return reply.generation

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
