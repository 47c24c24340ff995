"""Removing a model's credentials from an error, since servers echo what they were sent."""

import base64
import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import SecretStr

from uqlm_like.errors import REDACTED, redact_known_formats
from uqlm_like.llm.faults import causes
from uqlm_like.llm.wrappers import Route

_CREDENTIAL = re.compile(r"(key|token|secret|password|authorization|auth_header)$", re.IGNORECASE)
_SENT_AS_GIVEN = re.compile(r"(headers|query|cookies|^_?params)$")
_HOLDS_SETTINGS = re.compile(r"client|^llm$|signer|credentials|auth|request|response|options")
# Every header and query parameter counts as a secret, except for these.
_PUBLIC = re.compile(
    r"accept.*|content-.*|host|connection|user-agent|alt|x-stainless-.*|.*-(version|beta)",
    re.IGNORECASE,
)
# People give these to servers that need no key, and they also occur in ordinary messages.
_PLACEHOLDERS = {
    "none",
    "null",
    "empty",
    "dummy",
    "fake",
    "test",
    "local",
    "ollama",
    "true",
    "false",
}
_SHORTEST_SECRET = 4
_SHORTEST_SECRET_INSIDE_A_WORD = 8
_DEEPEST_SETTING = 6


@contextlib.contextmanager
def redacting() -> Iterator[None]:
    """Redacts the errors of requests that do not go through our client."""
    try:
        yield
    except Exception as error:
        if (safe := redacted(error)) is error:
            raise
        raise safe from None


def cleaner(error: Exception, route: Route | None = None) -> Callable[[Any], Any]:
    """A function that takes the credentials of a failed request out of a text or JSON value."""
    places = [*map(vars, causes(error)), *((vars(route.model), route.options) if route else ())]
    pattern = _pattern({secret for place in places for secret in _secrets_in(place)})

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return redact_known_formats(pattern.sub(REDACTED, value))
        if type(value) is dict:
            return {name: clean(item) for name, item in value.items()}
        return type(value)(map(clean, value)) if type(value) in (list, tuple) else value

    return clean


def redacted(error: Exception, route: Route | None = None) -> Exception:
    """`error`, changed so that neither it nor its causes show a credential in a traceback.

    It keeps its type, which fallbacks and callers go by, unless its text cannot be changed.
    """
    chain, clean = list(causes(error)), cleaner(error, route)

    def cleaned(link: Any) -> Any:
        link.args = clean(link.args)
        vars(link).update(clean(vars(link)))
        if (text := clean(str(link))) == str(link):
            return link
        return RuntimeError(f"{type(link).__name__}: {text}")

    safe = {id(link): cleaned(link) for link in chain}
    for link in chain:
        hides_context = link.__suppress_context__
        link.__cause__ = safe.get(id(link.__cause__))
        link.__context__ = safe.get(id(link.__context__))
        link.__suppress_context__ = hides_context
    outermost: Exception = safe[id(error)]
    return outermost


def _secrets_in(settings: Mapping[Any, Any], depth: int = _DEEPEST_SETTING) -> Iterator[str]:
    """The credentials in a model, in its HTTP clients, or in the request that an error holds.

    That request has what was really sent, such as a key that a function gave.
    """
    for key, value in list(settings.items()):
        name = str(key)
        if isinstance(value, SecretStr):
            yield value.get_secret_value()
        elif isinstance(value, str) and _CREDENTIAL.search(name):
            yield from _parts_of(value)
        elif isinstance(value, str) or name.endswith("url"):
            yield from _secrets_in_address(str(value))
        elif isinstance(value, Mapping) and _SENT_AS_GIVEN.search(name):
            for header, text in value.items():
                if isinstance(text, str) and not _PUBLIC.fullmatch(str(header)):
                    yield from _parts_of(text)
        elif depth and (inner := _inner_settings(name, value)):
            yield from _secrets_in(inner, depth - 1)


def _inner_settings(name: str, value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        # The server's own headers and the fields of a schema are ordinary words.
        return {} if name in ("response", "properties") else value
    if name == "tools" and isinstance(value, list):
        return dict(enumerate(value))
    if not _HOLDS_SETTINGS.search(name):
        return {}
    if "response" in name:
        return {"request": vars(value).get("_request")} if hasattr(value, "__dict__") else {}
    return getattr(value, "__dict__", {})


def _secrets_in_address(text: str) -> Iterator[str]:
    with contextlib.suppress(ValueError):
        address = urlsplit(text)
        if not address.netloc:
            return
        if address.username is not None:
            user, password = unquote(address.username), unquote(address.password or "")
            yield from (f"{user}:{password}", password or user)
        yield from (
            value for name, value in parse_qsl(address.query) if not _PUBLIC.fullmatch(name)
        )


def _parts_of(value: str) -> Iterator[str]:
    """A header's value, and the pieces of it that a server may quote alone."""
    scheme, _, token = value.rpartition(" ")
    yield from (value, token) if " " in scheme or not scheme.isalpha() else (token,)
    yield from (cookie.partition("=")[2].strip('"') for cookie in value.split(";"))
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            login = base64.b64decode(token).decode()
            yield from (login, login.partition(":")[2])


def _pattern(secrets: set[str]) -> re.Pattern[str]:
    """Matches each secret as it is, in base64, and escaped for a URL, JSON, HTML or Python."""
    real = {s for s in secrets if len(s) >= _SHORTEST_SECRET and s.lower() not in _PLACEHOLDERS}
    real |= {base64.b64encode(secret.encode()).decode().rstrip("=") for secret in real}
    spellings = []
    for secret in sorted(real, key=len, reverse=True):
        spelling = "".join(map(_spellings_of, secret))
        if len(secret) < _SHORTEST_SECRET_INSIDE_A_WORD:
            spelling = rf"(?:(?<![^\W_])|(?<=%..)|(?<=\\[nrt])){spelling}(?![^\W_])"
        spellings.append(spelling)
    return re.compile("|".join(spellings) or "(?!)")


def _spellings_of(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
    as_is = "[ +]" if character == " " else re.escape(character)
    return rf"(?i:{in_url}|&#?\w{{2,6}};|\\{{1,4}}u{ord(character):04x}|\\{{0,4}}{as_is})"
