"""Telling what an error from any provider's client means for the run."""

import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from uqlm_like.errors import InputError


class Fault(Enum):
    DOOMED = auto()
    """No request can succeed: a bad key, an unknown model, no credit."""
    FORBIDDEN = auto()
    """A key without rights, or a gateway that blocks this one prompt."""
    UNREACHABLE = auto()
    RATE_LIMITED = auto()
    TIMED_OUT = auto()
    TRANSIENT = auto()
    REFUSED = auto()
    """The server did not accept this request as it stands."""
    OTHER = auto()


_BY_STATUS = {
    401: Fault.DOOMED,
    402: Fault.DOOMED,
    403: Fault.FORBIDDEN,
    404: Fault.DOOMED,
    408: Fault.TIMED_OUT,
    409: Fault.TRANSIENT,
    424: Fault.TRANSIENT,  # Bedrock: the model failed
    429: Fault.RATE_LIMITED,
    498: Fault.TRANSIENT,  # Groq: no capacity
}
# By class name, anywhere in the chain of causes, so that no provider's package is imported.
_BY_CLASS = {
    Fault.DOOMED: r"Authentication|ModelNotFound|NoCredentials|NoRegion",
    Fault.FORBIDDEN: r"PermissionDenied",
    Fault.RATE_LIMITED: r"RateLimit|Throttl",
    Fault.UNREACHABLE: r"Connect(Error|Timeout|ionRefused|orError)|EndpointConnection|gaierror",
    Fault.TIMED_OUT: r"Timeout",
    Fault.REFUSED: r"InvalidRequest|ContextOverflow|^TypeError",
    Fault.TRANSIENT: r"Connection|Disconnect|Transport|ModelAPI|Incomplete|JSONDecode|Payload",
}
# Faults that some servers report under a status that suggests another.
_BY_MESSAGE = {
    Fault.DOOMED: r"insufficient_quota|credit balance is|API_KEY_INVALID|API key not valid"
    r"|model_not_found|model_decommissioned|model identifier is invalid",
    # These words also turn up in complaints about one prompt.
    Fault.FORBIDDEN: r"invalid[ _]model|not a valid model",
    Fault.REFUSED: r"not allowed to request logprobs|Request too large for"
    r"|No endpoints found that support",
    Fault.RATE_LIMITED: r"ThrottlingException",
}
_GARBLED_REPLY = re.compile(r"null value for 'choices'|missing 'choices'|Unexpected response type")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _response_part(error: BaseException, attribute: str, botocore_key: str) -> Any:
    response = getattr(error, "response", None)
    if isinstance(response, Mapping):
        return response.get("ResponseMetadata", {}).get(botocore_key)
    return getattr(response, attribute, None)


def _status(error: BaseException) -> int | None:
    for cause in _causes(error):
        own = [getattr(cause, name, None) for name in ("status_code", "status", "code")]
        # A gateway that has sent its 200 already puts the status in the body.
        own += [part.get("code") for part in cause.args if isinstance(part, Mapping)]
        for status in (*own, _response_part(cause, "status_code", "HTTPStatusCode")):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def classify(error: BaseException) -> Fault:
    if isinstance(error, InputError):
        return Fault.DOOMED
    if status := _status(error):
        for fault, wording in _BY_MESSAGE.items():
            if re.search(wording, str(error), re.IGNORECASE):
                return fault
        return _BY_STATUS.get(status, Fault.TRANSIENT if status >= 500 else Fault.REFUSED)
    if _GARBLED_REPLY.search(str(error)):
        return Fault.TRANSIENT
    names = [kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__]
    for fault, pattern in _BY_CLASS.items():
        if any(re.search(pattern, name) for name in names):
            return fault
    return Fault.OTHER


def retry_after(error: BaseException) -> float:
    """The seconds that the server asked us to wait; 0 if it did not say."""
    for cause in _causes(error):
        headers = _response_part(cause, "headers", "HTTPHeaders") or {}
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
            if value := headers.get(name):
                return _seconds(value, unit)
    gemini_delay = re.search(r"retryDelay\W+([\d.]+)s", str(error))
    return _seconds(gemini_delay[1], 1.0) if gemini_delay else 0.0


def _seconds(value: str, unit: float) -> float:
    try:
        return max(0.0, float(value) * unit)
    except ValueError:
        pass
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return 0.0
