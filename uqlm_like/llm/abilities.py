"""What a model has turned out to accept, so that no refusal is paid for twice."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from uqlm_like.evidence import Generation
from uqlm_like.llm.faults import Fault
from uqlm_like.llm.providers import Provider
from uqlm_like.llm.request import Ask

_COMMON_TOP_LOGPROBS_CAPS = (20, 5, 0)
_NEARLY_GREEDY = 0.01
_REPLIES_THAT_SETTLE_IT = 3
_TEMPERATURE = re.compile(r"temperature", re.IGNORECASE)
_LOGPROBS = re.compile(r"log.?prob|top_n_tokens", re.IGNORECASE)


@dataclass
class Abilities:
    """Starts from the provider's row, and narrows as a simpler request works where one failed."""

    most_choices: int
    choices_seen: int = 1
    """The most that one reply has held. A shortfall below it was that prompt's alone."""
    most_top_logprobs: int = 100
    temperatures: dict[float | None, float | None] = field(default_factory=dict)
    """Each refused temperature, and what was accepted in its place."""
    gives_logprobs: bool | None = None
    """None until a response has shown it."""
    gives_top_logprobs: bool | None = None
    replies_that_lacked_them: int = 0
    """Replies that came without the logprobs, or the alternatives, that were asked for."""
    one_hot_samples: int = 0
    """Samples in a row whose logprobs were one-hot even at temperature 1."""

    @classmethod
    def of(cls, provider: Provider) -> "Abilities":
        known = provider.in_process or not provider.supports("logprobs")
        return cls(
            most_choices=128 if provider.supports("n") else 1,
            gives_logprobs=provider.supports("logprobs") if known else None,
        )

    def begin_run(self) -> None:
        """One reply without logprobs ends its run, but later runs give the model another try."""
        if 0 < self.replies_that_lacked_them < _REPLIES_THAT_SETTLE_IT:
            self.gives_logprobs = self.gives_logprobs or None
            self.gives_top_logprobs = self.gives_top_logprobs or None

    def fit(self, ask: Ask) -> Ask:
        """`ask` without what the model is known to refuse."""
        logprobs = ask.logprobs and self.gives_logprobs is not False
        return replace(
            ask,
            temperature=self.temperatures.get(ask.temperature, ask.temperature),
            n=min(ask.n, self.most_choices),
            logprobs=logprobs,
            top_logprobs=min(ask.top_logprobs, self.most_top_logprobs) if logprobs else 0,
        )

    def learn(self, wanted: Ask, accepted: Ask) -> None:
        """Remember what it took for a request to be accepted."""
        if accepted.n < min(wanted.n, self.most_choices) and wanted.n > self.choices_seen:
            self.most_choices = self.choices_seen
        if accepted.temperature != self.temperatures.get(wanted.temperature, wanted.temperature):
            self.temperatures[wanted.temperature] = accepted.temperature
            if wanted.temperature not in (0, 1):
                warnings.warn(
                    f"The model refuses temperature {wanted.temperature}, so its samples are "
                    f"drawn at temperature {accepted.temperature or 'of its own choice'}.",
                    stacklevel=1,
                )
        if wanted.logprobs and not accepted.logprobs:
            self.gives_logprobs = bool(self.gives_logprobs)
        elif accepted.top_logprobs < min(wanted.top_logprobs, self.most_top_logprobs):
            self.most_top_logprobs = accepted.top_logprobs

    def observe(self, sent: Ask, choices: int, texts: Sequence[Generation]) -> None:
        """Learn what a reply left out without saying so. `texts` are its answers in plain text."""
        self.choices_seen = max(self.choices_seen, choices)
        if self.choices_seen == choices < sent.n:
            self.most_choices = choices
        if not sent.logprobs or not texts:
            return
        # Logprobs that are faulty cost their own row its score, and show that the model has some.
        came = any(text.tokens or text.logprob_fault for text in texts)
        self.gives_logprobs = self.gives_logprobs or came
        sound = [text.tokens for text in texts if text.tokens and not text.logprob_fault]
        if sound and (sent.top_logprobs or not self.most_top_logprobs):
            listed = any(tokens.alternatives for tokens in sound)
            self.gives_top_logprobs = self.gives_top_logprobs or listed
        self.replies_that_lacked_them += False in (self.gives_logprobs, self.gives_top_logprobs)


def simpler(ask: Ask, fault: Fault, message: str) -> Ask | None:
    """`ask` with less of the option that the server's message names, if it names one."""
    if fault not in (Fault.REFUSED, Fault.OTHER):
        return None
    if ask.temperature is not None and _TEMPERATURE.search(message):
        # Some servers refuse only 0, or only what is above 1. Their default may be anything.
        nearest = {0: _NEARLY_GREEDY, _NEARLY_GREEDY: None, 1: None}.get(ask.temperature, 1.0)
        return replace(ask, temperature=nearest)
    if ask.logprobs and _LOGPROBS.search(message):
        for cap in _COMMON_TOP_LOGPROBS_CAPS:
            if cap < ask.top_logprobs:
                return replace(ask, top_logprobs=cap)
        return replace(ask, logprobs=False)
    return None
