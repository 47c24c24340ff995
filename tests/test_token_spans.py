"""Finding the tokens of a span of an answer."""

import codecs
import random
from itertools import pairwise

import pytest

from uqlm_like.evidence import Generation, Tokens
from uqlm_like.parts.token_spans import tokens_in_span


def numbers_of(text, tokens, part):
    """The positions of the tokens of `part`, which are hidden in their logprobs."""
    logprobs = [-i for i in range(len(tokens))]
    generation = Generation(text=text, tokens=Tokens(texts=tokens, logprobs=logprobs))
    found = tokens_in_span(generation, text.index(part), text.index(part) + len(part))
    return found and [-logprob for logprob in found.logprobs]


@pytest.mark.parametrize(
    ("text", "tokens", "part", "expected"),
    [
        ("It is 1648.", ["It", " is", " ", "16", "48", "."], "1648", [3, 4]),
        ('{"a":"b"}', ['{"', "a", '":"', "b", '"}'], '"b"', [2, 3, 4]),
        ("in New York", ["\u2581in", "\u2581New", "\u2581York"], "New York", [1, 2]),
        ("in New York", ["in", "New", "York"], "New", [1]),
        ("in Évora", ["in", "", " É", "vora"], "Évora", [1, 2, 3]),
        ("in Évora", ["in", "", " É", "vora"], "in", [0]),
        ("in Évora", ["in", " \ufffd", "\ufffd", "vora"], "É", [1, 2]),
        ("in Évora", ["in", " ", "", "", "vora"], "É", [2, 3]),
        ("東京", ["bytes:\\xe6\\x9d", "bytes:\\xb1", "京"], "東", [0, 1]),
        ("東京", ["<0xE6>", "<0x9D>", "<0xB1>", "<0xE4>", "<0xBA>", "<0xAC>"], "京", [3, 4, 5]),
        ("café au lait", ["caf", "Ã©", "Ġau", "Ġlait"], "café", [0, 1]),
        ("a \\xe6 b", ["a", " \\xe6", " b", ""], "\\xe6", [1]),
        ("Paris", ["Hm", ",", "Paris", "\n", "Q", ":"], "Paris", [2]),
        ("Paris", ["Rome"], "Paris", None),
        ("Paris", ["Par"], "Par", None),
        ("東京は首都", ["\ufffd"], "東", None),
        ("Paris", ["Paris"], "", None),
    ],
)
def test_the_tokens_of_a_span(text, tokens, part, expected):
    assert numbers_of(text, tokens, part) == expected


def test_alternatives_and_entropies_are_cut_to_the_span():
    choices = [[("a", -1)], [(" b", -2)]]
    tokens = Tokens(texts=["a", " b"], logprobs=[-1, -2], alternatives=choices, entropies=[3, 4])
    found = tokens_in_span(Generation(text="a b", tokens=tokens), 2, 3)
    assert found == Tokens(texts=[" b"], logprobs=[-2], alternatives=choices[1:], entropies=[4])
    assert tokens_in_span(Generation(text="a b"), 2, 3) is None


@pytest.mark.parametrize("style", ["replaced", "held back"])
def test_a_word_has_its_own_tokens_however_its_bytes_are_cut(style):
    draws = random.Random(0)
    for _ in range(300):
        words = draws.sample(["Évora", "x東京x", "a🦒b", "plain", "naïve", "1648"], 4)
        tokens, expected = [], {}
        for word in words:
            data = word.encode()
            cuts = sorted({0, len(data), *draws.choices(range(len(data)), k=4)})
            decoder = codecs.getincrementaldecoder("utf-8")()
            expected[word] = list(range(len(tokens), len(tokens) + len(cuts) - 1))
            for a, b in pairwise(cuts):
                is_replaced = style == "replaced"
                piece = data[a:b]
                tokens.append(
                    piece.decode(errors="replace") if is_replaced else decoder.decode(piece)
                )
            tokens.append(" ")
        for word in words:
            assert numbers_of(" ".join(words), tokens, word) == expected[word], tokens
