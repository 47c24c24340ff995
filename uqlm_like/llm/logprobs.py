"""Reading token probabilities, and keeping only the tokens of the answer itself."""

import codecs
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate, repeat
from operator import itemgetter
from typing import Any

from uqlm_like.evidence import Tokens
from uqlm_like.llm import logprob_faults
from uqlm_like.llm.logprob_faults import Choices
from uqlm_like.llm.reasoning import end_of_reasoning
from uqlm_like.parts.token_spans import FRAGMENT, token_spans
from uqlm_like.text import well_formed

Entry = Mapping[str, Any]

# OpenAI reports -9999 for "too unlikely to list", which would swamp every mean it enters.
_NOT_LISTED = -9000.0
_UNLIKELY = -20.0
_ROUNDING = 1e-3
_LOGPROB = itemgetter(1)
_CONTINUATION_BYTES = range(0x80, 0xC0)
# These are checked for each token, and a tuple is several times as fast as a union or an ABC.
_MAPPINGS, _NUMBERS = (dict, Mapping), (float, int)


def read_tokens(logprobs: Any, text: str) -> tuple[Tokens | None, str | None]:
    """The tokens of `text` in a provider's logprobs, and the reason for any that are left out.

    Both are None if the provider gave no logprobs. Tokens that come with a reason have sound
    logprobs of their own, but no alternatives.
    """
    entries = _entries(logprobs)
    if all(e.get("logprob") is None and e.get("top_logprobs") is None for e in entries):
        return None, None
    texts = _texts(entries)
    # Logprobs that a caller put together without their tokens are taken as they are.
    if any("token" in entry or "bytes" in entry for entry in entries):
        own = _tokens_of_the_answer(texts, text)
        if own is None:
            return None, logprob_faults.OTHER_TEXT
        entries, texts = entries[own], texts[own]
    if not all(_is_logprob(entry.get("logprob")) for entry in entries):
        return None, logprob_faults.NOT_A_NUMBER
    if not text.isascii() and _lacks_part_of_a_character(entries, texts):
        return None, logprob_faults.PART_OF_A_CHARACTER
    chosen = [
        min(entry["logprob"], 0.0) if entry["logprob"] > _NOT_LISTED else _UNLIKELY
        for entry in entries
    ]
    choices = [_alternatives(entry) for entry in entries]
    # A caller's own list may hold nothing but the numbers, and a single 0 is common and real.
    can_be_checked = entries[0].get("top_logprobs") is not None or (
        len(entries) > 1 and "top_logprobs" in entries[0]
    )
    if can_be_checked and (fault := logprob_faults.in_logprobs(chosen, choices)):
        return None, fault
    alternatives = logprob_faults.sound_alternatives(texts, chosen, choices) if any(choices) else ()
    entropies = [entry["entropy"] for entry in entries if "entropy" in entry]
    tokens = Tokens(
        texts=tuple(texts),
        logprobs=tuple(chosen),
        alternatives=alternatives or None,
        entropies=tuple(entropies) if len(entropies) == len(entries) else None,
    )
    return tokens, logprob_faults.OTHER_ALTERNATIVES if alternatives is None else None


def _fields(entry: Any) -> Entry:
    return entry if isinstance(entry, _MAPPINGS) else vars(entry)


def _is_logprob(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and value <= _ROUNDING


def _entries(logprobs: Any) -> list[Entry]:
    """Ollama gives a list, OpenAI a list under "content", and some servers one list a field."""
    if hasattr(logprobs, "content") or hasattr(logprobs, "token_logprobs"):  # an SDK's object
        logprobs = vars(logprobs)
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


def _bytes(entry: Entry) -> bytes:
    listed = entry.get("bytes")
    return b"" if listed is None else bytes(listed)


def _texts(entries: list[Entry]) -> list[str]:
    """Each token's text. Where its bytes show a split character, the last part gets all of it."""
    if not any(map(_bytes, entries)):
        return [well_formed(entry.get("token") or "") for entry in entries]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    texts = []
    for entry in entries:
        text = decoder.decode(_bytes(entry) or well_formed(entry.get("token") or "").encode())
        begins_a_character = text and decoder.getstate()[0]
        texts.append(text + FRAGMENT if begins_a_character else text)
    return texts


def _tokens_of_the_answer(tokens: list[str], text: str) -> slice | None:
    """The tokens that spell `text`. Servers also list reasoning before it and a stop after it."""
    spelled = "".join(tokens)
    if spelled == text and tokens[0].strip() and tokens[-1].strip():
        return slice(None)
    first = 0
    if start := end_of_reasoning(spelled, text):
        # The token that ends the reasoning may also begin the answer.
        ends = list(accumulate(map(len, tokens)))
        first = bisect_right(ends, start - 1)
        tokens = [spelled[start : ends[first]] or " ", *tokens[first + 1 :]]
    spans = token_spans(tokens, text.strip())
    if not spans:
        return None
    own = [index for index, span in enumerate(spans) if span]
    # A token that may begin a stop string is listed as "", and the next one gets its text.
    is_held_back = not first and not any(tokens[: own[0]])
    return slice(0 if is_held_back else first + own[0], first + own[-1] + 1)


def _lacks_part_of_a_character(entries: list[Entry], texts: list[str]) -> bool:
    """Some builds of llama-server list only the last token of a character that is split.

    Its alternatives give that away, since they continue a character that no token has begun.
    """
    for index, entry in enumerate(entries):
        rivals = entry.get("top_logprobs")
        if texts[index].isascii() or rivals is None or not len(rivals):
            continue
        is_begun = index > 0 and texts[index - 1][-1:] in ("", FRAGMENT)
        likeliest = _bytes(_fields(rivals[0]))
        if likeliest and likeliest[0] in _CONTINUATION_BYTES and not is_begun:
            return True
    return False


def _alternatives(entry: Entry) -> Choices:
    listed, usable = entry.get("top_logprobs"), []
    for choice in map(_fields, () if listed is None else listed):
        logprob: Any = choice.get("logprob")
        if _is_logprob(logprob) and logprob > _NOT_LISTED:
            usable.append((well_formed(choice.get("token") or ""), logprob if logprob < 0 else 0.0))
    usable.sort(key=_LOGPROB, reverse=True)
    return tuple(usable)
