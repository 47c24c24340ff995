from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqlm_like.parts.values import implies, same_value, value_of, values_in

EQUAL = [
    [
        "0.5",
        "1/2",
        ".50",
        "½",
        r"\frac{1}{2}",
        "one half",
        "half",
        "50%",
        "fifty percent",
        "二分之一",
    ],
    ["1200", "1,200", "1200.00", "one thousand two hundred", "1.2e3", "1.2 thousand", "一千二百"],
    ["21", "twenty-one", "Twenty one.", "21st", "einundzwanzig", "**21**", "$21$"],
    ["$1,500,000", "1.5 million dollars", "USD 1500000", "$1.5M", "1500000"],
    ["1.234,50 €", "€1,234.50", "1234.5 euros"],
    ["-5", "\u22125", "minus five", "negative 5"],
    ["2.5", "2 1/2", "2½", "two and a half", "5/2", "2,5"],
    ["2 hours", "120 minutes", "two hrs", "2 Stunden"],
    ["March 4, 2021", "4 March 2021", "2021-03-04", "03/04/2021", "4.3.2021", "2021年3月4日"],
    ["4th of March, 2021", "4. März 2021", "Mar. 4th, 2021"],
    ["7:30 pm", "19:30", "7:30 P.M.", "19:30 Uhr"],
]


@pytest.mark.parametrize("spellings", EQUAL, ids=lambda spellings: spellings[0])
def test_spellings_of_one_value_are_equal(spellings):
    first, *others = map(value_of, spellings)
    assert [
        s for s, v in zip(spellings[1:], others, strict=True) if not v or not same_value(first, v)
    ] == []


@pytest.mark.parametrize(
    "pair",
    [
        ("5", "-5"),
        ("1.5", "15"),
        ("0.33", "1/3"),
        ("$5", "€5"),
        ("$5", "5 cents"),
        ("5 km", "5 miles"),
        ("5 mg", "5 g"),
        ("5 mW", "5 MW"),
        ("5%", "5"),
        ("20 °C", "20 °F"),
        ("007", "7"),
        ("1.2.3", "1.2.30"),
        ("1950s", "1960s"),
        ("03/04/2021", "04/03/2021"),
        ("March 2021", "March 1, 2021"),
        ("7 am", "7 pm"),
        ("12345678901234567890", "12345678901234567891"),
    ],
)
def test_different_values_stay_different(pair):
    assert not same_value(*map(value_of, pair))


@pytest.mark.parametrize("text", ["", "Paris", "5 cats", "2 + 2", "1/0 or so", "2x", "3 or 4"])
def test_other_texts_are_no_value(text):
    assert value_of(text) is None


def test_the_language_decides_what_a_point_means():
    assert value_of("1.000", "de").amount == 1000
    assert value_of("1.000", "en").amount == 1
    assert value_of("03/04/2021", "de").amount == (2021, 4, 3)


def test_values_are_found_with_their_spans():
    text = "In 1914-18 Henry VIII paid $5 for three cats, on May 5, 1998."
    found = values_in(text)
    assert [text[v.start : v.end] for v in found] == [
        "1914",
        "18",
        "VIII",
        "$5",
        "three",
        "May 5, 1998",
    ]
    assert [v.amount for v in found] == [1914, 18, 8, 5, 3, (1998, 5, 5)]


def test_a_date_lies_within_its_month_year_and_decade():
    day = value_of("May 5, 1998")
    for vague in map(value_of, ["May 1998", "1998", "1990s", "May 5"]):
        assert implies(day, vague)
        assert not implies(vague, day)
    assert not implies(day, value_of("1999"))


@settings(derandomize=True, max_examples=50)
@given(st.integers(-(10**12), 10**12), st.integers(1, 999))
def test_any_fraction_is_read_exactly(over, under):
    assert value_of(f"{over}/{under}").amount == Fraction(over, under)
    assert value_of(f"{over:,}").amount == over


@settings(derandomize=True, max_examples=200)
@given(
    st.text("0123456789 .,/:-$%eE½年月十点分之May٣²", max_size=20),
    st.sampled_from(["en", "de", "zh"]),
)
def test_any_text_gives_spans_that_do_not_overlap(text, language):
    edges = [edge for value in values_in(text, language) for edge in (value.start, value.end)]
    assert edges == sorted(edges)
