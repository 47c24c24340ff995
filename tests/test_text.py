import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqlm_like.text import _CASED, _MAY_BE_CASED, look_alike_key, well_formed, words


@pytest.mark.parametrize(
    "pair",
    [
        ("Paris", " paris. "),
        ("New  York\n", "new york"),
        ("caf\u00e9", "cafe\u0301"),
        ("5 PM", "5 pm."),
        ("東京。", "東京"),
        ("МОСКВА", "москва"),
    ],
)
def test_case_spacing_and_a_final_stop_do_not_matter(pair):
    assert look_alike_key(pair[0]) == look_alike_key(pair[1])


@pytest.mark.parametrize(
    "pair",
    [
        ("-5", "5"),
        ("1.5", "15"),
        (".5", "5"),
        ("1 2", "12"),
        ("C++", "C#"),
        ("$5", "€5"),
        ("50%", "50"),
        ("x > 5", "x < 5"),
        ("x²", "x2"),
        ("5 mW", "5 MW"),
        ("8 Mb", "8 MB"),
        ("Maße", "Masse"),
        ("東京", "京都"),
        ("काम", "कम"),
        ("👍", "👎"),
    ],
)
def test_different_answers_stay_different(pair):
    assert look_alike_key(pair[0]) != look_alike_key(pair[1])
    assert words(pair[0]) != words(pair[1])


def test_words_keep_numbers_whole():
    assert words("It's -3.5 (or 1,200), in 1914-18.") == [
        "it",
        "s",
        "-3.5",
        "or",
        "1,200",
        "in",
        "1914",
        "18",
    ]


@given(st.text().filter(str.strip))
def test_any_text_has_a_key_and_words(text):
    assert look_alike_key(f" {text}\n") == look_alike_key(text) != ""
    assert words(text)


def test_half_an_emoji_is_replaced():
    assert well_formed("ok \ud83d") == "ok \ufffd"
    assert well_formed("ok 😀") == "ok 😀"


@given(st.text("5 mMWKbBCOSNI-%\\`r", max_size=8))
@settings(max_examples=500)
def test_the_quick_search_misses_no_piece_whose_case_counts(text):
    assert _MAY_BE_CASED.search(text) or not _CASED.search(f"a {text}")
