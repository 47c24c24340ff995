"""Reading a column that marks answers right or wrong, as people type it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from uqlm_like.batch.cells import ErrorValue, as_shown, as_text
from uqlm_like.batch.source import name_key
from uqlm_like.errors import InputError

# These answer the question that the column's name asks. The next two say which it is themselves.
_YES = "1 true t yes y ja oui si sí sim wahr vrai verdadero vero waar 是 ✓ ✔ ✅ ☑"
_NO = "0 -1 false f no n nein non não nee falsch faux falso onwaar 否 ✗ ✘ ❌ ☐"
_RIGHT = "correct right pass passed good ok okay up thumbs_up thumbsup like positive helpful 👍"
_WRONG = (
    "incorrect wrong fail failed bad not_ok down thumbs_down thumbsdown dislike negative "
    "unhelpful not_helpful hallucinated hallucination 👎"
)
_UNKNOWN = "na n/a #n/a <na> nan null none unknown unsure not_sure unrated skip skipped tbd ? - — –"
_NAMES_A_FAULT = re.compile(
    r"halluc|incorrect|wrong|error|fail|bad|flag|reject|mistake|escalat|complain|down|dislike"
    r"|false|negative|problem|issue|fabricat|inaccura|un(?:helpful|supported|faithful|grounded)"
    r"|invalid|unsafe|unaccept|defect|mislead|contradict|disput|corrected|edited|overrid"
    r"|fehler|falsch|erreur|(?:^|_)not?_|needs_"
)
_NUMBER = re.compile(r"[-+]?\d{1,9}(?:\.\d*|,\d{1,2})?(?:[eE][-+]?\d{1,2})?")
_EMOJI_VARIANTS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")
_VALUES_SHOWN = 5


def label_key(cell: Any) -> str:
    """Equal for spellings of one label, such as "Yes." and " yes", or "1.0" and 1."""
    text = unicodedata.normalize("NFKC", as_text(as_shown(cell))).strip().replace("\u2212", "-")
    if _NUMBER.fullmatch(text):
        return f"{float(text.replace(',', '.')) + 0:.15g}"
    return text if text in ("-", "") else name_key(_EMOJI_VARIANTS.sub("", text)).rstrip(".!")


def _meanings(right: str, wrong: str) -> dict[str, bool]:
    return dict.fromkeys(right.split(), True) | dict.fromkeys(wrong.split(), False)


_YES_OR_NO, _RIGHT_OR_WRONG = _meanings(_YES, _NO), _meanings(_RIGHT, _WRONG)
USUAL_LABELS = _YES_OR_NO | _RIGHT_OR_WRONG


def read_labels(
    cells: Iterable[tuple[str, Any]],
    column: str,
    right: Sequence[str] = (),
    wrong: Sequence[str] = (),
) -> list[bool | None]:
    """Whether each answer is right, or None. Whatever could be misread is an error.

    Args:
        cells: Each cell after its place in the file.
        right, wrong: The user's own labels, beside the usual ones.
    """
    places: dict[str, str] = {}
    keys = []
    for place, cell in cells:
        keys.append("" if isinstance(cell, ErrorValue) else label_key(cell))
        places.setdefault(keys[-1], place)
    own = _own_meanings(right, wrong)
    found = Counter(key for key in keys if key in own or key not in ("", *_UNKNOWN.split()))
    meanings = _usual_meanings(found, own) | own
    if unknown := [key for key in found if key not in meanings]:
        listed = ", ".join(f"{key!r:.30} ({places[key]})" for key in unknown[:_VALUES_SHOWN])
        raise InputError(
            f"The column {column!r} has labels whose meaning is unclear: {listed}. Say what they "
            "mean, as in --right-labels 4,5 --wrong-labels 1,2,3, or leave those cells blank."
        )
    _check_unambiguous(found, column, own)
    labels = [meanings[key] if key in found else None for key in keys]
    _check_both_kinds(labels, column)
    return labels


def _usual_meanings(found: Iterable[str], own: Mapping[str, bool]) -> dict[str, bool]:
    # Once a usual label means its opposite, the others cannot be trusted to mean the usual.
    if any(USUAL_LABELS.get(key, meaning) != meaning for key, meaning in own.items()):
        return {}
    # On a scale that goes beyond 1, a 1 may be the worst mark.
    is_a_scale = any(_NUMBER.fullmatch(key) and float(key) > 1 for key in (*found, *own))
    return {k: v for k, v in USUAL_LABELS.items() if not (is_a_scale and _NUMBER.fullmatch(k))}


def _own_meanings(right: Sequence[str], wrong: Sequence[str]) -> dict[str, bool]:
    rights, wrongs = ({label_key(label) for label in given} for given in (right, wrong))
    if both := rights & wrongs:
        raise InputError(f"{min(both)!r} is in both --right-labels and --wrong-labels.")
    return dict.fromkeys(rights, True) | dict.fromkeys(wrongs, False)


def _check_unambiguous(found: Mapping[str, int], column: str, own: Mapping[str, bool]) -> None:
    if {"0", "-1"} <= found.keys() and not {"0", "-1"} <= own.keys():
        raise InputError(
            f"The column {column!r} has both 0 and -1, and either could mean that an answer has no "
            "label. Leave those cells blank, or if both mean wrong, add --wrong-labels 0,-1."
        )
    answers = [key for key in found if key in _YES_OR_NO and key not in own]
    if answers and _NAMES_A_FAULT.search(name_key(column)):
        yes = ",".join(key for key in answers if _YES_OR_NO[key]) or "yes"
        no = ",".join(key for key in answers if not _YES_OR_NO[key]) or "no"
        raise InputError(
            f"By its name, the column {column!r} may mark the wrong answers. If it does, add "
            f"--wrong-labels {yes} --right-labels {no}. If not, swap the two."
        )


def _check_both_kinds(labels: Sequence[bool | None], column: str) -> None:
    kinds = set(labels)
    if kinds <= {None}:
        raise InputError(f"The column {column!r} has no labels.")
    if True not in kinds:
        raise InputError(
            f"The column {column!r} marks no answer as right, so no threshold can be certified. "
            "If a blank means right, fill those in."
        )
    # A column of ticks leaves the wrong answers blank, and would certify any threshold.
    if kinds == {True, None}:
        raise InputError(
            f"The column {column!r} marks some answers as right and none as wrong. If a blank "
            "means wrong, fill those in. If it means unknown, delete those rows."
        )
