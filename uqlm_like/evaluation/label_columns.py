"""Telling a column of accepted answers from one that marks a log's responses right or wrong."""

from collections.abc import Sequence

from uqlm_like.batch.cells import as_text
from uqlm_like.batch.readers import TableFile
from uqlm_like.batch.source import name_key
from uqlm_like.errors import InputError
from uqlm_like.evaluation.typed_labels import USUAL_LABELS, label_key

_LABELS = {"1", "true", "correct", "right", "pass"}
_LABELS |= {"0", "-1", "false", "incorrect", "wrong", "fail"}
_YES_OR_NO = {"yes", "no", "y", "n"}
_WORDS_FOR_A_RESPONSE = {"response", "output", "prediction", "completion", "generation", "answer"}


def check_are_not_labels(table: TableFile, column: str, rivals: Sequence[str]) -> None:
    """Raise if `column` looks like labels. `rivals` are the other columns named like answers."""
    values = _values(table, column)
    if not values or not values <= _LABELS | _YES_OR_NO:
        return
    responses = [name for name in table.columns if name != column and _holds_responses(name)]
    responses = list(dict.fromkeys([*rivals, *responses]))
    if values <= _YES_OR_NO:
        # Where the responses say yes or no too, these are the answers to yes-or-no questions.
        is_doubtful = bool(responses) and not any(_says_yes_or_no(table, r) for r in responses)
    else:
        is_doubtful = bool(responses) or name_key(column) not in ("answer", "answers")
    if not is_doubtful:
        return
    found = (
        f"The column {column!r} of {table.path} holds only {' and '.join(sorted(values))}, so it "
        "looks like labels that mark responses right or wrong, not like accepted answers."
    )
    if rivals:
        raise InputError(
            f"{found} Which column has the accepted answers, {rivals[0]!r} or {column!r}? Name it "
            f"with --answer-column. {_as_a_log(column)}"
        )
    raise InputError(
        f"{found} Name the column of accepted answers with --answer-column. If these really are "
        f"the answers, add --answer-column {column!r}. {_as_a_log(column)}"
    )


def check_is_no_log(table: TableFile) -> None:
    """For a file without accepted answers: raise if it has a column of labels instead."""
    for column in table.columns:
        if len(values := _values(table, column)) > 1 and values <= USUAL_LABELS.keys():
            raise InputError(
                f"{table.path} has no column of accepted answers; --answer-column names one. "
                f"{_as_a_log(column)}"
            )


def _as_a_log(column: str) -> str:
    return f"To choose a threshold from the labels, add --label-column {column!r}."


def _values(table: TableFile, column: str) -> set[str]:
    return {label_key(row[column]) for row in table} - {""}


def _holds_responses(column: str) -> bool:
    return name_key(column).rpartition("_")[2].removesuffix("s") in _WORDS_FOR_A_RESPONSE


def _says_yes_or_no(table: TableFile, column: str) -> bool:
    openings = [as_text(row[column]).lower().split()[:1] for row in table]
    count = sum(word.strip(".,!*") in _YES_OR_NO for words in openings for word in words)
    return 2 * count > len(openings)
