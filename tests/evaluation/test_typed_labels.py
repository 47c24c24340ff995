import math

import pytest

from uqlm_like import InputError
from uqlm_like.batch.cells import ErrorValue
from uqlm_like.evaluation.typed_labels import read_labels


def read(cells, column="Correct", right=(), wrong=()):
    return read_labels(((f"row {n}", c) for n, c in enumerate(cells, 2)), column, right, wrong)


def test_labels_are_read_as_people_type_them():
    right = [1, 1.0, True, "1", "1,0", "+1", " Yes ", "y", "TRUE", "WAHR", "Correct.", "👍🏽", "✔️"]
    wrong = [0, 0.0, False, "0.0", "0.00E+00", "No", "n", "FAUX", "Thumbs down", "👎", "No\xa0"]
    unknown = [None, math.nan, "", " ", "N/A", "?", "-", "Not sure", ErrorValue("#REF!")]
    assert read([*right, *wrong, *unknown]) == (
        [True] * len(right) + [False] * len(wrong) + [None] * len(unknown)
    )
    assert read([1, -1, "\u22121"]) == [True, False, False]


def test_the_users_own_labels():
    assert read([5, "4.0", 1, ""], "Stars", ["4", "5"], ["1"]) == [True, True, False, None]
    assert read(["yes", "partly", "no"], wrong=["Partly"]) == [True, False, False]
    assert read([True, False], "hallucinated", ["false"], ["true"]) == [False, True]
    assert read(["ok", "none", "wrong"], "Problem", right=["none"]) == [True, True, False]
    assert read(["pass", "fail"], "Error check") == [True, False]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([1, 0, "x", 0.5], {}, r"unclear: 'x' \(row 4\), '0.5' \(row 5\)"),
        ([1, 2, 5], {"right": ["5"]}, r"unclear: '1' \(row 2\), '2'"),
        ([1, 2], {"right": ["2"]}, "unclear: '1'"),
        ([1, 1], {"right": ["4", "5"]}, "unclear: '1'"),
        (["👎", "", "👎"], {}, "no answer as right"),
        (["yes", "no"], {"column": "Corrected"}, "may mark the wrong answers"),
        ([1, 0, -1], {}, "both 0 and -1"),
        (["yes", "", "yes"], {}, "none as wrong"),
        (["", None], {}, "has no labels"),
        ([True, False], {"column": "Is Hallucinated"}, "--wrong-labels true --right-labels false"),
        ([1, 0], {"column": "thumbs_down"}, "may mark the wrong answers"),
        (["true", "false", "yes"], {"wrong": ["true"], "right": ["false"]}, "unclear: 'yes'"),
        ([1, 0], {"right": ["1"], "wrong": ["1.0"]}, "in both"),
    ],
)
def test_what_could_be_misread_is_refused(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells, **options)
