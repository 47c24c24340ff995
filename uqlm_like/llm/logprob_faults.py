"""Noticing logprobs that were not measured, and saying what the user can do about each kind."""

import math
from collections.abc import Sequence

Choices = tuple[tuple[str, float], ...]

OTHER_TEXT = (
    "the tokens in the logprobs do not spell the answer; check that they belong to it and are "
    "complete, or use BlackBoxUQ"
)
NOT_A_NUMBER = "a token of the answer has no valid logprob; ask again, or use BlackBoxUQ"
PART_OF_A_CHARACTER = (
    "the server left out the logprobs of the first tokens of a character, as llama-server does; "
    "use another server or BlackBoxUQ"
)
PLACEHOLDERS = (
    "some logprobs are placeholders of 0, as with speculative decoding; turn that off on the "
    "server, or use BlackBoxUQ"
)
ONE_HOT = (
    "every logprob is 0 with no real alternative, as when a server reports them after temperature "
    "0; have it report raw logprobs with top_logprobs of 2 or more, or use BlackBoxUQ"
)
OTHER_ALTERNATIVES = (
    "the alternatives (top_logprobs) of a token disagree with its own logprob; turn off "
    "speculative decoding, or use scorers that do without them, such as sequence_probability"
)

# No model finds its second choice this unlikely. Such a value stands for a probability of 0.
_IMPOSSIBLE = -99.0
# Servers round, and may work out a token's probability and its alternatives' apart.
_TOLERANCE = 0.02


def in_logprobs(chosen: Sequence[float], choices: Sequence[Choices]) -> str | None:
    """Why the answer's own logprobs are no measurements. A 0 beside real alternatives is one."""
    certain = [listed for logprob, listed in zip(chosen, choices, strict=True) if logprob == 0]
    if not certain:
        return None
    if any(choices) and not all(certain):
        return PLACEHOLDERS
    if any(listed and math.exp(listed[0][1]) < 1 - _TOLERANCE for listed in certain):
        return PLACEHOLDERS
    has_rivals = any(len(listed) > 1 and listed[1][1] > _IMPOSSIBLE for listed in certain)
    return ONE_HOT if len(certain) == len(chosen) and not has_rivals else None


def sound_alternatives(
    texts: Sequence[str], chosen: Sequence[float], choices: Sequence[Choices]
) -> tuple[Choices, ...] | None:
    """Each token's alternatives, or None if some are not from the distribution that it is from."""
    sound = []
    previous: Choices = ()
    for text, logprob, listed in zip(texts, chosen, choices, strict=True):
        own = listed if listed and listed[0] == (text, logprob) else _with(text, logprob, listed)
        is_stale = listed and listed == previous and not any(_is(text, t) for t, _ in listed)
        if own is None or is_stale:
            return None
        sound.append(own)
        previous = listed
    return tuple(sound)


def _with(text: str, logprob: float, listed: Choices) -> Choices | None:
    """`listed` with the chosen token in its place, or None if it has no room for that token."""
    probability = math.exp(logprob)
    namesakes = [(name, math.exp(value)) for name, value in listed if _is(text, name)]
    if any(abs(other - probability) <= _TOLERANCE for _, other in namesakes):
        return listed
    is_listed_otherwise = text.isascii() and text and any(name == text for name, _ in namesakes)
    mass = probability + math.fsum(math.exp(value) for _, value in listed)
    if is_listed_otherwise or mass > 1 + _TOLERANCE:
        return None
    if listed and logprob <= listed[-1][1]:
        return listed
    return tuple(sorted([*listed, (text, logprob)], key=lambda choice: -choice[1]))


def _is(token: str, alternative: str) -> bool:
    """Whether an alternative can be the token. Text that is held back or split is spelled apart."""
    is_plain = token and token.isascii() and alternative.isascii()
    return not is_plain or token.rstrip().endswith(alternative.strip())
