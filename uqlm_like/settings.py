"""The options of a quantifier that are plain data."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError

from uqlm_like.errors import InputError
from uqlm_like.evidence import Record
from uqlm_like.fingerprint import fingerprint
from uqlm_like.reuse import Key

DEFAULT_NLI_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_BERT_SCORE_MODEL = "FacebookAI/roberta-large"

Granularity = Literal["sentence", "claim"]
Compare = Literal["auto", "whole"]


class Checked(Record):
    """Options that come from a caller."""

    model_config = ConfigDict(allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Like the constructor, with an error that names the option in one line."""
        try:
            return cls(**values)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            option = ".".join(map(str, first["loc"]))
            raise InputError(
                f"`{option}` cannot be {first['input']!r:.80}. {first['msg']}."
            ) from None


class PTrueExample(Record):
    """A labelled case that the model sees before it judges an answer for `p_true`."""

    question: str
    samples: tuple[str, ...]
    answer: str
    correct: bool


class Settings(Checked):
    """The options that affect scores. They are saved with whatever depends on them."""

    system_prompt: str | None
    sampling_temperature: float = Field(gt=0)
    length_normalize: bool
    top_k_logprobs: int = Field(ge=2, le=100)
    nli_model_name: str = Field(min_length=1)
    sentence_transformer: str = Field(min_length=1)
    p_true_examples: tuple[PTrueExample, ...]
    bert_score_model: str = Field(default=DEFAULT_BERT_SCORE_MODEL, min_length=1)
    granularity: Granularity = "sentence"
    compare: Compare = "whole"
    labels: tuple[str, ...] = ()
    # Left out when empty, so that saved settings can be passed to a quantifier as they are.
    fields: tuple[str, ...] = Field(default=(), exclude_if=lambda given: not given)

    def key(self, *names: str) -> Key:
        """These settings as the parts of a key. None has "", since None there accepts any value."""
        values = {name: fingerprint(getattr(self, name)) for name in names}
        return {name: "" if value is None else value for name, value in values.items()}


class Sampling(Record):
    """How a run drew its samples. A certificate holds for that way only."""

    num_responses: int
    adaptive: bool = False
    threshold: float | None = None
    """The threshold that cut sampling short, if one did."""
    certified_adaptive: bool | None = None
    """If that threshold was a certificate's: whether the certified scores were adaptive."""


class Limits(Checked):
    """The options that affect how fast a model is called."""

    max_concurrency: int = Field(ge=1)
    max_calls_per_min: float | None = Field(gt=0)
    timeout: float | None = Field(gt=0)
