"""Telling what an error from any provider's client means for the run."""

import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from uqlm_like.errors import InputError


class Fault(Enum):
    FATAL = auto()
    """No request can succeed: the key is wrong, or the model is set up wrongly."""
    DENIED = auto()
    """The account lacks rights, credit or the model, or else only this prompt is turned away."""
    UNREACHABLE = auto()
    RATE_LIMITED = auto()
    TIMED_OUT = auto()
    TRANSIENT = auto()
    REFUSED = auto()
    """The server did not accept this request as it stands."""
    OTHER = auto()


_BY_STATUS = {
    401: Fault.FATAL,
    402: Fault.DENIED,
    403: Fault.DENIED,
    404: Fault.DENIED,
    408: Fault.TIMED_OUT,
    409: Fault.TRANSIENT,
    424: Fault.TRANSIENT,  # Bedrock: the model failed
    429: Fault.RATE_LIMITED,
    498: Fault.TRANSIENT,  # Groq: no capacity
}
# By class name, anywhere in the chain of causes, so that no provider's package is imported.
_BY_CLASS = {
    Fault.FATAL: r"Authentication|NoCredentials|NoRegion",
    Fault.DENIED: r"PermissionDenied|ModelNotFound",
    Fault.RATE_LIMITED: r"RateLimit|Throttl",
    Fault.UNREACHABLE: r"Connect(Error|Timeout|ionRefused|orError)|EndpointConnection|gaierror",
    Fault.TIMED_OUT: r"Timeout",
    Fault.REFUSED: r"InvalidRequest|ContextOverflow|^TypeError",
    Fault.TRANSIENT: r"Connection|Disconnect|Transport|ModelAPI|Incomplete|JSONDecode|Payload",
}
# Some servers report a fault under a status that suggests another. These words only save time:
# they never end a run by themselves, and a fault of the account is found without them too.
_BY_WORDING = {
    Fault.DENIED: r"insufficient_quota|credit balance|API.key.(not valid|invalid)"
    r"|model.(not.found|decommissioned|identifier)|(invalid|not a valid).model",
    Fault.REFUSED: r"not allowed to request logprobs|Request too large for",
    Fault.RATE_LIMITED: r"ThrottlingException",
}
_GARBLED_REPLY = r"null value for 'choices'|missing 'choices'|Unexpected response type"


def causes(error: BaseException) -> Iterator[BaseException]:
    """`error`, and then every error that led to it."""
    found = [error]
    for link in found:
        yield link
        for earlier in (link.__cause__, link.__context__, *getattr(link, "exceptions", ())):
            if isinstance(earlier, BaseException) and not any(earlier is seen for seen in found):
                found.append(earlier)


def _response_part(error: BaseException, attribute: str, botocore_key: str) -> Any:
    response = getattr(error, "response", None)
    if isinstance(response, Mapping):
        return response.get("ResponseMetadata", {}).get(botocore_key)
    return getattr(response, attribute, None)


def _status(error: BaseException) -> int | None:
    for cause in causes(error):
        own = [getattr(cause, name, None) for name in ("status_code", "status", "code")]
        # A gateway that has sent its 200 already puts the status in the body.
        own += [part.get("code") for part in cause.args if isinstance(part, Mapping)]
        for status in (*own, _response_part(cause, "status_code", "HTTPStatusCode")):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def classify(error: BaseException, sent: object = "") -> Fault:
    """The kind of fault. Words that were `sent` in the request do not count: servers quote them."""
    if isinstance(error, InputError):
        return Fault.FATAL

    def server_says(wording: str) -> bool:
        said = {match[0].lower() for match in re.finditer(wording, str(error), re.IGNORECASE)}
        return any(words not in str(sent).lower() for words in said)

    if status := _status(error):
        fault = _BY_STATUS.get(status, Fault.TRANSIENT if status >= 500 else Fault.REFUSED)
        if fault is Fault.FATAL:
            return fault
        return next((kind for kind, words in _BY_WORDING.items() if server_says(words)), fault)
    if server_says(_GARBLED_REPLY):
        return Fault.TRANSIENT
    names = [kind.__name__ for cause in causes(error) for kind in type(cause).__mro__]
    for fault, pattern in _BY_CLASS.items():
        if any(re.search(pattern, name) for name in names):
            return fault
    return Fault.OTHER


def retry_after(error: BaseException) -> float:
    """The seconds that the server asked us to wait; 0 if it did not say."""
    for cause in causes(error):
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
