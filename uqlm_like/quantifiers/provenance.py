"""How a result's rows were collected, which decides what they can be used for."""

import json
from collections.abc import Sequence
from typing import Any

from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, Need, Record
from uqlm_like.learn.thresholds import Sampling
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.wrappers import routes_of
from uqlm_like.result import UQResult
from uqlm_like.settings import Settings

_COMPARISONS = (Need.CLUSTERS, Need.RELATIONS)
# The evidence that each option shapes. Both `nli` and `postprocessor` are known by name only.
_SHAPES = {
    "sampling_temperature": (Need.SAMPLES,),
    "top_k_logprobs": (Need.TOP_LOGPROBS,),
    "postprocessor": (Need.SAMPLES,),
    "nli": _COMPARISONS,
    "nli_model_name": _COMPARISONS,
    "sentence_transformer": (Need.SIMILARITIES,),
    "p_true_examples": (Need.P_TRUE,),
    "length_normalize": (),
}


def name_of(part: Any) -> str | None:
    """A name for a function or a model that shows nothing of its state, which may hold a key."""
    if part is None:
        return None
    if isinstance(part, Endpoint):
        return part.name
    if hasattr(part, "ainvoke"):
        return model_name(routes_of(part)[0])
    return str(getattr(part, "__name__", type(part).__name__))


class Provenance(Record):
    """What a result keeps as its `metadata`."""

    settings: Settings
    postprocessor: str | None
    nli: str | None
    sampling: Sampling
    white_box: bool
    confidence: str
    """What the confidence was made from."""

    @classmethod
    def of(cls, result: object) -> "Provenance | None":
        metadata = result.metadata if isinstance(result, UQResult) else {}
        known = {name: metadata[name] for name in cls.model_fields if name in metadata}
        return cls.model_validate(known) if len(known) == len(cls.model_fields) else None

    def as_metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = json.loads(self.model_dump_json())
        return metadata

    def differences(self, settings: Settings, postprocessor: Any, nli: Any) -> list[str]:
        """The options whose values here are not these."""
        then = dict(self.settings) | {"postprocessor": self.postprocessor, "nli": self.nli}
        now = dict(settings) | {"postprocessor": name_of(postprocessor), "nli": name_of(nli)}
        return [name for name in now if now[name] != then[name]]

    def check_fits(
        self, needs: frozenset[Need], settings: Settings, postprocessor: Any, nli: Any
    ) -> None:
        """Raise unless a fit to these rows would hold for new ones with these options."""
        if self.sampling.adaptive:
            raise InputError("`fit` needs all samples of each row. Collect with adaptive=False.")
        for name in self.differences(settings, postprocessor, nli):
            if name not in _SHAPES or needs.intersection(_SHAPES[name]):
                raise InputError(
                    f"The rows were collected with another `{name}` than this ensemble has, so its "
                    "probabilities would be off. Give the ensemble the same one."
                )

    def carried_over(self, settings: Settings, evidence: Sequence[Evidence]) -> Settings:
        """`settings`, but with those under which the answers and samples were generated."""
        kept = ["system_prompt"] + [
            name
            for name in ("sampling_temperature", "top_k_logprobs")
            if any(row.has(need) for row in evidence for need in _SHAPES[name])
        ]
        return settings.replace(**{name: getattr(self.settings, name) for name in kept})

    def reusable(self, evidence: list[Evidence], settings: Settings, nli: Any) -> list[Evidence]:
        """`evidence` without what was worked out under other options than these."""
        changed = set(self.differences(settings, None, nli)) - ({"nli"} if nli is None else set())
        needs = {need for name in changed for need in _SHAPES.get(name, ())}
        stale = {str(need): None for need in needs - {Need.SAMPLES, Need.TOP_LOGPROBS}}
        return [row.replace(**stale) for row in evidence] if stale else evidence
