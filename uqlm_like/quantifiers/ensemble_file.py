"""The file in which an ensemble is saved: JSON, with no code, key or client in it."""

from pathlib import Path

from pydantic import ValidationError

from uqlm_like.errors import InputError
from uqlm_like.evidence import Record
from uqlm_like.learn.fitted import Fit
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.settings import Settings
from uqlm_like.storage import PathLike, read_versioned, replacing

_FORMAT, _VERSION = "uqlm_like ensemble", 1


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

    def write(self, path: PathLike) -> None:
        with replacing(path) as unfinished:
            unfinished.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def read(cls, path: PathLike) -> "EnsembleFile":
        content = read_versioned(Path(path).expanduser().read_bytes(), _FORMAT, _VERSION, path)
        try:
            return cls.model_validate(content)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"{path} is damaged at `{place}`. {first['msg']}.") from None
