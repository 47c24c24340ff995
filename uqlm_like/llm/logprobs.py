"""Reading token probabilities, and keeping only the tokens of the answer itself."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import accumulate, repeat
from operator import itemgetter
from typing import Any

from uqlm_like.evidence import Tokens
from uqlm_like.text import well_formed

THINKING_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]")
_THINKING_END_BYTES = re.compile(rf"(?s:.*)(?:{THINKING_END.pattern})\s*".encode())
_STOP_TOKEN = re.compile(r"<[|\uff5c].*[|\uff5c]>|</s>|<eos>|<end_of_turn>|")

# OpenAI reports -9999 for "too unlikely to list", which would swamp every mean it enters.
_NOT_LISTED = -9000.0
_UNLIKELY = -20.0
_ROUNDING = 1e-3
_LOGPROB = itemgetter(1)
# These are checked for each token, and a tuple is several times as fast as a union or an ABC.
_MAPPINGS, _NUMBERS = (dict, Mapping), (float, int)


def _fields(entry: Any) -> Mapping[str, Any]:
    return entry if isinstance(entry, _MAPPINGS) else vars(entry)


def _bytes(entry: Mapping[str, Any]) -> bytes:
    """A token can be part of a character, which only its bytes show."""
    if entry.get("bytes"):
        return bytes(entry["bytes"])
    return well_formed(entry.get("token") or "").encode()


def _is_logprob(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and value <= _ROUNDING


def _entries(logprobs: Any) -> list[Mapping[str, Any]]:
    """Ollama gives a list, OpenAI a list under "content", and some servers one list a field."""
    if isinstance(logprobs, Mapping) and logprobs.get("token_logprobs"):
        tops = logprobs.get("top_logprobs") or repeat(None)
        return [
            {
                "token": token,
                "logprob": logprob,
                "top_logprobs": [{"token": t, "logprob": p} for t, p in (top or {}).items()],
            }
            for token, logprob, top in zip(
                logprobs.get("tokens") or (), logprobs["token_logprobs"], tops, strict=False
            )
        ]
    listed = logprobs.get("content") if isinstance(logprobs, Mapping) else logprobs
    return [_fields(entry) for entry in (() if listed is None else listed)]


def read_tokens(logprobs: Any, text: str) -> Tokens | None:
    """The tokens of `text` in a provider's logprobs; None if they are not usable."""
    entries = _spelling(text, _entries(logprobs))
    if not entries or not all(_is_logprob(entry.get("logprob")) for entry in entries):
        return None
    texts = [well_formed(entry.get("token") or "") for entry in entries]
    chosen = [
        min(entry["logprob"], 0.0) if entry["logprob"] > _NOT_LISTED else _UNLIKELY
        for entry in entries
    ]
    choices = [_alternatives(entry) for entry in entries]
    filled = [
        listed or ((token, logprob),)
        for listed, token, logprob in zip(choices, texts, chosen, strict=True)
    ]
    entropies = [entry["entropy"] for entry in entries if "entropy" in entry]
    return Tokens(
        texts=tuple(texts),
        logprobs=tuple(chosen),
        alternatives=tuple(filled) if any(choices) else None,
        entropies=tuple(entropies) if len(entropies) == len(entries) else None,
    )


def _alternatives(entry: Mapping[str, Any]) -> tuple[tuple[str, float], ...]:
    listed, usable = entry.get("top_logprobs"), []
    for choice in map(_fields, () if listed is None else listed):
        logprob: Any = choice.get("logprob")
        if _is_logprob(logprob) and logprob > _NOT_LISTED:
            usable.append((well_formed(choice.get("token") or ""), logprob if logprob < 0 else 0.0))
    usable.sort(key=_LOGPROB, reverse=True)
    return tuple(usable)


def _spelling(text: str, entries: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The entries that spell `text`. Servers also list reasoning before it and a stop after it."""
    while entries and "token" in entries[-1]:
        last = _bytes(entries[-1]).decode(errors="replace")
        if not _STOP_TOKEN.fullmatch(last) or (last and text.endswith(last)):
            break
        entries.pop()
    pieces = [_bytes(entry) for entry in entries]
    spelled, answer = b"".join(pieces), text.strip().encode()
    if not spelled:
        return entries
    start = spelled.rfind(answer)
    stop = start + len(answer)
    if start < 0:
        thought = _THINKING_END_BYTES.match(spelled)
        start, stop = thought.end() if thought else 0, len(spelled)
    ends = list(accumulate(map(len, pieces)))
    return entries[bisect_right(ends, start) : bisect_left(ends, stop) + 1]
