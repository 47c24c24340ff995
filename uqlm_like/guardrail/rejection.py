"""The error that a guard raises in place of an answer that it does not trust."""

from typing import Any

from langchain_core.exceptions import ModelError

from uqlm_like.errors import UQError
from uqlm_like.row import Row


class LowConfidenceError(UQError, ModelError, ValueError):
    """An answer was rejected. It is in `row`, and never in this error's text.

    Asking again until an answer passes by chance would defeat the guard. By default, LangChain's
    retry middleware does not retry this `ModelError`, and LangGraph retries no `ValueError`.
    """

    def __init__(self, reason: str, row: Row, threshold: float | None) -> None:
        super().__init__(reason)
        self.row, self.threshold = row, threshold

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.row, self.threshold)
