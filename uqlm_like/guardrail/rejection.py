"""The error that a guard raises in place of an answer that it does not trust."""

import contextlib
import copy
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.exceptions import ModelError

from uqlm_like.errors import UQError
from uqlm_like.row import Row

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


class RecentRejections:
    """Raises a rejection again when the same request comes back within a minute.

    `with_retry` around a chain retries every kind of error, and nothing tells a guard inside it
    that a call is a retry.
    """

    def __init__(self) -> None:
        self._by_request: dict[int, tuple[float, LowConfidenceError]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RecentRejections, ()

    @contextlib.contextmanager
    def upheld(self, request: Callable[[], int]) -> Iterator[None]:
        """Wraps one guarded call. `request` gives its key, which most calls never need."""
        for key, (expiry, _) in list(self._by_request.items()):
            if expiry > time.monotonic():
                break
            self._by_request.pop(key, None)
        if self._by_request and (recent := self._by_request.get(request())):
            raise copy.copy(recent[1])
        try:
            yield
        except LowConfidenceError as error:
            if not math.isnan(error.row.confidence):  # an unscored answer deserves another try
                self._by_request[request()] = (time.monotonic() + _SECONDS_UPHELD, copy.copy(error))
            raise
