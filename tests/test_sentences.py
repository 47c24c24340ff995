import pytest

from uqlm_like.parts.sentences import sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["Kiwis are rich in vitamin C.", "Oranges grow on vines."],
        ["Kale has vitamins A, C and K.", "Oranges do not."],
        ["It ended World War I.", "Germany won."],
        ["We fell back on plan B.", "Nobody liked it."],
        ["The cell gives 5 V.", "Batteries vary."],
        ["So am I.", "Bob is not."],
        ["The answer is no.", "Paris is larger."],
        ["John F. Kennedy was born in 1917."],
        ["The physicist J. Robert Oppenheimer led it."],
        ["After the war J. R. R. Tolkien taught."],
        ["In 1942 J. Smith left."],
        ["It is no. 5 on the list."],
    ],
)
def test_a_final_letter_ends_a_sentence_and_an_initial_does_not(expected):
    assert [sentence.text for sentence in sentences(" ".join(expected))] == expected


@pytest.mark.parametrize(
    ("expected", "gap"),
    [
        (["**Mars has two moons.**", "Venus has three."], " "),
        (["*Mars has two.*", "_Venus has none!_", "~~Earth has four.~~"], " "),
        (["***Two.***", "Venus.", '**"Three."**'], " "),
        (["<b>Mars has two.</b>", "Venus has none."], " "),
        (["Mars has two.", "**Venus** has none."], " "),
        (["**It is rich in vitamin C.**", "Oranges are too."], " "),
        (["**火星有两颗卫星。**", "金星没有。"], ""),
        (["火星有两颗卫星。", "**金星**没有。"], ""),
    ],
)
def test_closing_marks_stay_with_their_sentence(expected, gap):
    assert [sentence.text for sentence in sentences(gap.join(expected))] == expected
