"""Matching a model's tokens to the characters of its answer.

Servers do not spell tokens exactly as they spell the text. They drop or mark white space, and they
show a part of a character as "", as U+FFFD or as escaped bytes. So white space is ignored on both
sides, and each such part may stand for one character outside ASCII.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from uqlm_like.evidence import Generation, Span, Tokens

FRAGMENT = "\ufffd"

# SentencePiece and byte-level BPE write a space, a line break and a tab as these letters.
_SPACE = r"\s\u2581\u0120\u010a\u0109"
_SPACES, _VISIBLE = re.compile(f"[{_SPACE}]+"), re.compile(f"[^{_SPACE}]")
_ESCAPED_BYTE = re.compile(r"(?:^bytes:)?\\x[89a-f][0-9a-f]|<0x[89a-f][0-9a-f]>", re.IGNORECASE)
_ESCAPED_SPACE = re.compile(r"^bytes:|<0x(?:09|0A|0D|20)>")
_BYTE_AS_LETTER = re.compile("[\u00a1-\u0143]")
_SPECIAL_TOKEN = re.compile(r"<[|\uff5c][^<>]*>|<[^<>]*[|\uff5c]>|</?s>|<eos>|<end_of_turn>")
_RUNS = re.compile(f"{FRAGMENT}+|[^{FRAGMENT}]+")
_MOST_TOKENS_IN_A_STOP_STRING = 8


class SpanLogprobs:
    """The logprobs of the tokens of `text`, looked up by spans of a `part` of that text."""

    def __init__(self, text: str, tokens: Tokens, part: str) -> None:
        self.all = tokens.logprobs
        offset = text.rfind(part)
        self._places: dict[int, list[int]] = {}
        for place, span in enumerate(token_spans(tokens.texts, text) or ()):
            for position in range(*span) if span and offset >= 0 else ():
                self._places.setdefault(position - offset, []).append(place)

    def within(self, *spans: Span) -> list[float]:
        places = {p for span in spans for at in range(*span) for p in self._places.get(at, ())}
        return [self.all[place] for place in sorted(places)]


def tokens_in_span(generation: Generation, start: int, end: int) -> Tokens | None:
    """The tokens that overlap `generation.text[start:end]`, with every part of a split character.

    Returns None if there are none, or if the generation's tokens do not spell its text.
    """
    tokens = generation.tokens
    spans = token_spans(tokens.texts, generation.text) if tokens and start < end else None
    if tokens is None or spans is None:
        return None
    inside = [i for i, span in enumerate(spans) if span and span[0] < end and start < span[1]]
    if not inside:
        return None
    kept = slice(inside[0], inside[-1] + 1)
    return Tokens(
        texts=tokens.texts[kept],
        logprobs=tokens.logprobs[kept],
        alternatives=tokens.alternatives and tokens.alternatives[kept],
        entropies=tokens.entropies and tokens.entropies[kept],
    )


def token_spans(tokens: Sequence[str], text: str) -> list[Span | None] | None:
    """Where each token lies in `text`, or None if the tokens do not spell all of it.

    A token before or after the text, such as a stop string, has None for its span. Call this once
    in place of `tokens_in_span` where there are many spans to look up.
    """
    if all(tokens) and "".join(tokens) == text:
        return list(pairwise(accumulate(map(len, tokens), initial=0)))
    places = [found.start() for found in _VISIBLE.finditer(text)]
    wanted = _SPACES.sub("", text)
    pieces = [_visible(token, text) for token in tokens]
    spans = _locate(pieces, wanted) or _locate(
        [_BYTE_AS_LETTER.sub(FRAGMENT, piece) for piece in pieces], wanted
    )
    if not spans:
        return None
    in_text: list[Span | None] = [None] * len(tokens)
    position = last = 0
    for index in range(min(spans), max(spans) + 1):
        if index in spans:
            first, last = spans[index]
            start, position = places[first], places[last - 1] + 1
            in_text[index] = (start, position)
        else:  # White space between two words takes up the gap.
            in_text[index] = (position, places[last] if last < len(places) else position)
    return in_text


def _visible(token: str, text: str) -> str:
    """What a token adds to the text, without white space."""
    if not token:
        return FRAGMENT
    may_be_markup = "<" in token or "\\" in token or token.startswith("bytes:")
    if may_be_markup and token.strip() not in text:
        if _SPECIAL_TOKEN.fullmatch(token):
            return ""
        token = _ESCAPED_SPACE.sub("", _ESCAPED_BYTE.sub(FRAGMENT, token))
    return _SPACES.sub("", token)


def _locate(pieces: list[str], wanted: str) -> dict[int, Span] | None:
    """Find `wanted` among pieces that may start with reasoning and end with a stop string."""
    if not wanted:
        return None
    end = len(pieces)
    while end and not pieces[end - 1].strip(FRAGMENT):
        end -= 1
    from_the_start = _match(pieces, wanted)
    if from_the_start and max(from_the_start) >= end - 1:
        return from_the_start
    # Reasoning often mentions the answer, so a match at the very end is the better one.
    at_the_end = _match_backwards(pieces[:end], wanted) or _match_backwards(pieces, wanted)
    if found := at_the_end or from_the_start:
        return found
    for stop in range(end - 1, max(0, end - 1 - _MOST_TOKENS_IN_A_STOP_STRING), -1):
        if found := _match_backwards(pieces[:stop], wanted):
            return found
    return None


def _match_backwards(pieces: list[str], wanted: str) -> dict[int, Span] | None:
    """As `_match`, where `wanted` is what the pieces end with."""
    backwards = _match([piece[::-1] for piece in reversed(pieces)], wanted[::-1])
    if not backwards:
        return None
    # The walk backwards only finds the start. Fragments belong to the character after them.
    start = len(pieces) - 1 - max(backwards)
    while start and not wanted[0].isascii() and pieces[start - 1].endswith(FRAGMENT):
        start -= 1
    forwards = _match(pieces[start:], wanted)
    return forwards and {start + index: span for index, span in forwards.items()}


def _match(pieces: list[str], wanted: str) -> dict[int, Span] | None:
    """Each piece's span in `wanted` by its index, if `wanted` is what the pieces begin with."""
    owners = [index for index, piece in enumerate(pieces) for _ in piece]
    spelled = "".join(pieces)
    runs = list(_RUNS.finditer(spelled))
    spans: dict[int, Span] = {}
    position = 0

    def cover(offset: int, start: int, end: int) -> None:
        spans[owners[offset]] = (spans.get(owners[offset], (start,))[0], end)

    for number, run in enumerate(runs):
        if position == len(wanted):
            break
        if run[0][0] == FRAGMENT:
            following = runs[number + 1][0] if number + 1 < len(runs) else ""
            end = _end_of_fragments(wanted, position, len(run[0]), following)
            if end is None:
                return None
            # Some servers give the whole character to its last token, and nothing to the others.
            characters = wanted[position : max(end, position + 1)]
            if not characters.isascii():
                shares = _shares(characters, len(run[0]))
                for offset, (first, last) in enumerate(shares, run.start()):
                    cover(offset, position + first, position + last)
            position = end
            continue
        literal = run[0][: len(wanted) - position]
        if not wanted.startswith(literal, position):
            return None
        for step in range(len(literal)):
            cover(run.start() + step, position + step, position + step + 1)
        position += len(literal)
        # A stop string may begin inside a token, but "A" is not the start of "Answer".
        after = run.start() + len(literal)
        is_inside_a_token = after < run.end() and owners[after] == owners[after - 1]
        if is_inside_a_token and spelled[after - 1 : after + 1].isalnum():
            return None
    return spans if position == len(wanted) else None


def _end_of_fragments(wanted: str, start: int, count: int, following: str) -> int | None:
    """Where the characters end that `count` fragments stand for, given the text after them."""
    for end in range(start, min(start + count, len(wanted)) + 1):
        if end > start and wanted[end - 1].isascii():
            return None
        if end == len(wanted):
            return end
        if following and wanted.startswith(following[: len(wanted) - end], end):
            return end
    return None


def _shares(characters: str, count: int) -> list[Span]:
    """Which of `characters` each of `count` fragments is part of."""
    by_byte = [
        (i, i + 1) for i, each in enumerate(characters) for _ in each.encode("utf-8", "replace")
    ]
    # A fragment has at least one byte, so any that are left over are not part of the text.
    return by_byte if count >= len(by_byte) else [(0, len(characters))] * count
