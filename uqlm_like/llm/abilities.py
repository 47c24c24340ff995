"""What a model has turned out to accept, so that no refusal is paid for twice."""

import re
from dataclasses import dataclass, replace

from uqlm_like.llm.faults import Fault
from uqlm_like.llm.providers import Provider
from uqlm_like.llm.request import Ask

_COMMON_TOP_LOGPROBS_CAP = 5


@dataclass
class Abilities:
    """Starts from the provider's row, and narrows as a simpler request works where one failed."""

    most_choices: int
    most_top_logprobs: int
    takes_temperature: bool = True
    gives_logprobs: bool | None = None
    """None until a response has shown it."""

    @classmethod
    def of(cls, provider: Provider) -> "Abilities":
        known = provider.in_process or not provider.supports("logprobs")
        return cls(
            most_choices=128 if provider.supports("n") else 1,
            most_top_logprobs=100,
            gives_logprobs=provider.supports("logprobs") if known else None,
        )

    def fit(self, ask: Ask) -> Ask:
        """`ask` without what the model is known to refuse."""
        logprobs = ask.logprobs and self.gives_logprobs is not False
        return replace(
            ask,
            temperature=ask.temperature if self.takes_temperature else None,
            n=min(ask.n, self.most_choices),
            logprobs=logprobs,
            top_logprobs=min(ask.top_logprobs, self.most_top_logprobs) if logprobs else 0,
        )

    def learn(self, refused: Ask, accepted: Ask) -> None:
        if accepted.n < refused.n:
            self.most_choices = 1
        if accepted.temperature != refused.temperature:
            self.takes_temperature = False
        if accepted.logprobs != refused.logprobs:
            self.gives_logprobs = False
        elif accepted.top_logprobs != refused.top_logprobs:
            self.most_top_logprobs = accepted.top_logprobs


def simpler(ask: Ask, fault: Fault, message: str) -> Ask | None:
    """The request to try after `ask` failed with `message`, if a simpler one might work."""
    if fault not in (Fault.REFUSED, Fault.OTHER):
        return None
    if ask.temperature is not None and re.search(r"temperature", message, re.IGNORECASE):
        return replace(ask, temperature=None)
    if ask.logprobs and re.search(r"log.?prob", message, re.IGNORECASE):
        if ask.top_logprobs > _COMMON_TOP_LOGPROBS_CAP:
            return replace(ask, top_logprobs=_COMMON_TOP_LOGPROBS_CAP)
        if ask.top_logprobs:
            return replace(ask, top_logprobs=0)
        return replace(ask, logprobs=False)
    # Servers word a refusal of `n` in too many ways to look for it.
    return replace(ask, n=1) if ask.n > 1 else None
