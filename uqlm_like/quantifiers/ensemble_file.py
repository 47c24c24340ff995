"""The file in which an ensemble is saved: JSON, with no code, key or client in it."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from uqlm_like.errors import InputError
from uqlm_like.evidence import Record
from uqlm_like.learn.fitted import Fit
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.reuse import Key
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.judges import LLMJudge, SavedPanel
from uqlm_like.settings import Settings
from uqlm_like.storage import PathLike, read_record, write_record

_FORMAT, _VERSION = "uqlm_like ensemble", 3


class EnsembleFile(Record):
    format: str = _FORMAT
    version: int = _VERSION
    settings: Settings
    scorers: tuple[str, ...] | None
    features: str | None
    weights: dict[str, float] | None
    postprocessor: str | None
    nli: str | None
    """Names only: functions and models are code, so the caller passes them again."""
    threshold: Certificate | float | None
    fit: Fit | None
    panels: dict[str, SavedPanel] = Field(default_factory=dict)
    """By column, for those of `scorers` that are judges."""
    claim_decomposition_llm: str | None = None
    peers: tuple[str, ...] = ()
    """By name. A fit has its own."""
    keys: dict[str, Key] = Field(default_factory=dict)
    """What makes each piece of evidence. Version 2 has none."""

    def _outside_judges(self) -> dict[str, str]:
        return {j.name: j.model for panel in self.panels.values() for j in panel.judges if j.model}

    def judges_models(self, given: Iterable[Any]) -> dict[str, Any]:
        """The caller's chat models by their judges' names."""
        wanted = self._outside_judges()
        models = [given] if hasattr(given, "ainvoke") else list(given)
        models = [model.llm if isinstance(model, LLMJudge) else model for model in models]
        if len(models) != len(wanted) or not all(hasattr(model, "ainvoke") for model in models):
            raise InputError(
                f"This ensemble was saved with the judges {list(wanted.values())}. Pass their chat "
                "models to `load` in that order, as `judges=[...]`."
            )
        return dict(zip(wanted, models, strict=True))

    def members(self, models: Mapping[str, Any]) -> list[str | Scorer] | None:
        if self.scorers is None:
            return None
        return [
            self.panels[name].restored(name, models) if name in self.panels else name
            for name in self.scorers
        ]

    def code_options(self) -> dict[str, str | None]:
        return self.model_dump(include={"postprocessor", "nli", "claim_decomposition_llm"})

    def signature(self) -> Key:
        """All that the probabilities and the threshold depend on, apart from the model."""
        parts = {name: value for key in self.keys.values() for name, value in key.items()}
        versions = {f"{piece} version": key.get("version") for piece, key in self.keys.items()}
        parts.pop("version", None)
        named = dict(self.settings) | self.code_options() | self._outside_judges()
        return parts | versions | named | {"peers": sorted(self.peers)}

    def write(self, path: PathLike) -> None:
        write_record(self, path)

    @classmethod
    def read(cls, path: PathLike) -> "EnsembleFile":
        return read_record(cls, _FORMAT, _VERSION, path)
