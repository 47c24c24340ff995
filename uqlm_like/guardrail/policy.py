"""The options that say which answers pass, and what becomes of the others."""

import math
import warnings
from collections.abc import Callable, Set
from numbers import Real
from typing import Any, Literal

from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, field_validator

from uqlm_like.errors import InputError, unknown_name
from uqlm_like.guardrail.rejection import RecentRejections
from uqlm_like.guardrail.unchecked import name_of
from uqlm_like.learn.stopping import Goal
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.sampling import sampling_for

ABSTENTION = "I am not sure enough to answer that."


class Policy(BaseModel):
    """What `Guardrail` and `GuardrailMiddleware` share. `Guardrail` describes the options."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    uq: Quantifier = Field(exclude=True)
    threshold: float | Certificate | None = None
    on_reject: Literal["fallback", "raise", "annotate"] = "fallback"
    fallback: str | Runnable[Any, Any] = Field(default=ABSTENTION, exclude=True, repr=False)
    tool_threshold: float | None = Field(default=None, ge=0, le=1)
    num_responses: int | None = None
    adaptive: bool | None = None
    unchecked_tools: frozenset[str] = Field(default=frozenset(), repr=False)
    deadline: float | None = Field(default=None, gt=0, repr=False)
    max_concurrent_calls: int | None = Field(default=None, ge=1, repr=False)
    max_wait: float | None = Field(default=None, ge=0, repr=False)
    _rejections: RecentRejections[Any] = PrivateAttr(default_factory=RecentRejections)

    def __init__(self, **options: Any) -> None:
        # LangChain's models ignore what they do not know, so a typo would go unnoticed.
        if unknown := options.keys() - type(self).model_fields.keys():
            raise unknown_name("option", min(unknown), Policy.model_fields)
        try:
            super().__init__(**options)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            raise InputError(
                f"`{first['loc'][0]}` cannot be {first['input']!r:.80}. "
                f"{first['msg'].removeprefix('Value error, ')}."
            ) from None
        threshold = self.threshold_in_force()
        sampling = sampling_for(self.uq.sampling, self.num_responses, self.adaptive, threshold)
        if self.uq.plan(sampling.num_responses).num_samples and sampling.adaptive:
            Goal.of(sampling.num_responses, threshold)  # raises for a certificate it would break
        if self.on_reject != "fallback" and self.fallback != ABSTENTION:
            raise InputError(f"`fallback` is never used with on_reject={self.on_reject!r}.")
        if isinstance(threshold, Certificate) and "refined_response" in self.uq.columns:
            raise InputError(
                "A certificate is about whole answers, and promises nothing about refined ones. "
                "Give `threshold` as a number, or leave out `response_refinement`."
            )
        if cutoff(threshold) == math.inf:
            warnings.warn("No threshold was certified, so no answer will pass.", stacklevel=3)

    @field_validator("threshold", mode="before")
    @classmethod
    def _is_a_threshold(cls, value: Any) -> Any:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if is_number and (0 <= float(value) <= 1 or value == math.inf):
            return float(value)
        if value is None or isinstance(value, Certificate):
            return value
        raise ValueError("Give a confidence from 0 to 1, or a Certificate")

    @field_validator("fallback", mode="before")
    @classmethod
    def _is_a_fallback(cls, value: str | Runnable[Any, Any] | Callable[..., Any]) -> Any:
        if isinstance(value, str | Runnable):
            return value
        if callable(value):
            return RunnableLambda(value)
        raise ValueError("Give a text, a Runnable or a function, or set `on_reject`")

    @field_validator("unchecked_tools", mode="before")
    @classmethod
    def _are_tools(cls, value: Any) -> Any:
        tools = value if isinstance(value, list | tuple | Set) else [] if value is None else [value]
        names = [tool if isinstance(tool, str) else name_of(tool) for tool in tools]
        if not all(names):
            raise ValueError("Give a list of tools, or of their names")
        return frozenset(names)

    def threshold_in_force(self) -> float | Certificate | None:
        """Looked up for each call, since tuning an ensemble again changes its own."""
        threshold = self.uq.threshold if self.threshold is None else self.threshold
        if threshold is None and self.on_reject != "annotate":
            raise InputError(
                "There is no threshold to decide by. Pass `threshold`, as a number or from "
                "certify_threshold, or use an EnsembleUQ tuned with `max_error`."
            )
        return threshold


def cutoff(threshold: float | Certificate | None) -> float | None:
    """The least confidence that passes."""
    return threshold.threshold if isinstance(threshold, Certificate) else threshold
