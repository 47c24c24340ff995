"""What is fixed for one run: what to collect, and the models to collect it with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from langchain_core.messages import BaseMessage, SystemMessage

from uqlm_like.collectors.meaning import Comparer
from uqlm_like.evidence import Evidence
from uqlm_like.llm.answers import Postprocessor
from uqlm_like.llm.client import Client, Endpoint
from uqlm_like.llm.fingerprint import model_key, name_of
from uqlm_like.llm.peers import Peer
from uqlm_like.llm.prompts import messages_of
from uqlm_like.llm.wrappers import Route, routes_of
from uqlm_like.reuse import Key
from uqlm_like.scorers.judges import LLMJudge
from uqlm_like.settings import Settings

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable, RunnableConfig

ChatModel: TypeAlias = "Runnable[Any, Any]"
T = TypeVar("T")


@dataclass(frozen=True)
class Resources:
    """A quantifier's settings, and the functions and helper models that it was given."""

    settings: Settings
    device: str | None = None
    postprocessor: Postprocessor | None = None
    nli: ChatModel | Comparer | None = None
    claim_decomposition_llm: ChatModel | None = None
    unchecked_tools: frozenset[str] = frozenset()
    """The tools whose calls are left out of the replies that are compared."""
    peers: tuple[Peer, ...] = ()
    is_comparison_named: bool = False
    """Whether the caller chose `compare` or `labels`. If not, stored work keeps its own."""

    def names(self) -> dict[str, str | None]:
        """The options that are code, by name, which is all that a file keeps of them."""
        options = ("postprocessor", "nli", "claim_decomposition_llm")
        return {option: name_of(getattr(self, option)) for option in options}


@dataclass(frozen=True)
class Plan:
    """What to collect for each prompt."""

    needs: frozenset[str]
    wants: frozenset[str]
    """These are collected only where the model gives them."""
    num_samples: int
    white_box: bool
    """Whether logprobs may be asked for at all."""
    judges: tuple[LLMJudge, ...] = ()
    generates: bool = True
    """False when the answers were given, and the model is at most asked about them."""
    tops_up: bool = True
    """Whether a row that already has its answer gets the samples that it lacks."""

    def asks(self, need: str) -> bool:
        return need in self.needs or need in self.wants


@dataclass(frozen=True)
class Setup:
    """A plan with its resources and its way to the models. All the rows of a run share it."""

    resources: Resources
    plan: Plan
    client: Client
    llm: ChatModel | None = None
    can_ask: bool = True
    """False when the rows have no prompts to put to `llm`."""
    config: RunnableConfig | None = None
    options: Mapping[str, Any] | None = None
    """Call options that are bound to `llm`."""
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def settings(self) -> Settings:
        return self.resources.settings

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        """The model that answers, then its fallbacks. They belong to the running event loop."""
        if self.llm is None or not self.can_ask:
            return []
        return self.client.endpoints(self.llm, self.config, self.options)

    def endpoints_for(self, evidence: Evidence) -> list[Endpoint]:
        """More evidence about an answer comes from the fallback that gave it, if one did."""
        same = [endpoint for endpoint in self.endpoints if endpoint.name == evidence.model]
        return same if same and evidence.answer else self.endpoints

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        """The value of `make()`, which is worked out once a run."""
        if name not in self._cache:
            self._cache[name] = make()
        value: T = self._cache[name]
        return value

    def helper(self, llm: ChatModel) -> Endpoint:
        """A model to put questions of our own to, without its tools and answer format."""
        return self.once(
            id(llm), lambda: self.client.endpoints(llm, self.config)[0].for_plain_text()
        )

    def route_of(self, llm: ChatModel) -> Route:
        """The model behind `helper(llm)`. This needs no event loop."""
        from langchain_core.runnables import ensure_config

        return routes_of(llm, ensure_config(self.config))[0].for_plain_text()

    def key_of(self, role: str, model: Any) -> Key:
        """The part of a key that says which helper model or `Comparer` did the work."""
        if hasattr(model, "ainvoke"):
            return model_key(role, self.route_of(model))
        return {role: name_of(model)}

    def messages(self, evidence: Evidence) -> list[BaseMessage]:
        """The prompt as the model gets it, after the system prompt."""
        system = [SystemMessage(self.settings.system_prompt)] if self.settings.system_prompt else []
        return [*system, *messages_of(evidence)]
