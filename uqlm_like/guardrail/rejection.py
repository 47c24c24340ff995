"""The error that a guard raises in place of an answer that it does not trust."""

import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from langchain_core.exceptions import ModelError

from uqlm_like.errors import UQError
from uqlm_like.row import Row

Answer = TypeVar("Answer")

_SECONDS_UPHELD = 60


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


class RecentRejections(Generic[Answer]):
    """The answers that were rejected within the last minute, by their request.

    `with_retry` around a chain retries every kind of error, such as that of a parser which met an
    abstention, and nothing tells a guard inside it that a call is a retry.
    """

    def __init__(self) -> None:
        self._by_request: dict[int, tuple[float, Answer]] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return RecentRejections, ()

    def recall(self, request: Callable[[], int]) -> Answer | None:
        """`request` gives the call's key, which is not needed while nothing is kept."""
        with self._lock:
            while self._by_request:
                oldest, (expiry, _) = next(iter(self._by_request.items()))
                if expiry > time.monotonic():
                    break
                del self._by_request[oldest]
        recent = self._by_request.get(request()) if self._by_request else None
        return recent[1] if recent else None

    def keep(self, request: int, answer: Answer) -> None:
        with self._lock:
            self._by_request.setdefault(request, (time.monotonic() + _SECONDS_UPHELD, answer))
