"""Reading token probabilities, and keeping only the tokens of the answer itself."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from uqlm_like.evidence import Tokens
from uqlm_like.text import well_formed

THINKING_END = re.compile(r"</think(?:ing)?>")
_THINKING_END_BYTES = re.compile(THINKING_END.pattern.encode() + rb"\s*")
_STOP_TOKEN = re.compile(r"<[|\uff5c].*[|\uff5c]>|</s>|<eos>|<end_of_turn>|")

# OpenAI reports -9999 for "too unlikely to list", which would swamp every mean it enters.
_NOT_LISTED = -9000.0
_UNLIKELY = -20.0
_ROUNDING = 1e-3


def _fields(entry: Any) -> Mapping[str, Any]:
    return entry if isinstance(entry, Mapping) else vars(entry)


def _bytes(entry: Mapping[str, Any]) -> bytes:
    """A token can be part of a character, which only its bytes show."""
    if entry.get("bytes"):
        return bytes(entry["bytes"])
    return well_formed(entry.get("token") or "").encode()


def _is_logprob(value: Any) -> bool:
    return isinstance(value, int | float) and value <= _ROUNDING


def read_tokens(logprobs: Any, text: str) -> Tokens | None:
    """The tokens of `text` in OpenAI's or Ollama's list of logprobs; None if it is not usable."""
    listed = logprobs.get("content") if isinstance(logprobs, Mapping) else logprobs
    entries = _spelling(text, [_fields(entry) for entry in (() if listed is None else listed)])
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
    listed = entry.get("top_logprobs")
    usable = [
        (well_formed(choice.get("token") or ""), min(choice["logprob"], 0.0))
        for choice in map(_fields, () if listed is None else listed)
        if _is_logprob(choice.get("logprob")) and choice["logprob"] > _NOT_LISTED
    ]
    return tuple(sorted(usable, key=lambda choice: -choice[1]))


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
        thought = _THINKING_END_BYTES.search(spelled)
        start, stop = thought.end() if thought else 0, len(spelled)
    ends = list(accumulate(map(len, pieces)))
    return entries[bisect_right(ends, start) : bisect_left(ends, stop) + 1]
