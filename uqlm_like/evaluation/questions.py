"""Questions with their accepted answers: reading them, and holding some apart as examples."""

import datetime
import hashlib
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from uqlm_like.batch.cells import ErrorValue, as_text, read_list
from uqlm_like.batch.layout import documents_in
from uqlm_like.batch.readers import read_table
from uqlm_like.errors import InputError
from uqlm_like.evaluation.label_columns import check_are_not_labels, check_is_no_log
from uqlm_like.learn.graders import as_accepted_answers
from uqlm_like.quantifiers.documents import sources_of
from uqlm_like.storage import PathLike
from uqlm_like.text import look_alike_key

_QUESTION_COLUMNS = ("question", "prompt", "questions", "prompts")
# Beside a ground truth, `answer` is usually what some model said.
_ANSWER_COLUMNS = (
    "ground_truth_answers",
    "ground_truths",
    "ground_truth",
    "correct_answers",
    "correct_answer",
    "answers",
    "answer",
)
# Not inside brackets, as in "P(A|B)". Where few cells have one, "&amp;" is likelier than "a;b".
_SEPARATOR = re.compile(r"[;|](?![^();|]*\))")
_PLAIN_SEPARATOR = re.compile(r"(?:; | \| )(?![^();|]*\))")
_RARE_SHARE = 0.1
_POINT = re.compile(r"\([-\d.]+(?:, *[-\d.]+)+\)")


class Question(NamedTuple):
    text: str
    answers: tuple[str, ...]
    """Any one is right. The first is the one to show in an example."""
    context: str = ""
    """The text of the documents that the model is to answer from."""


def as_question(text: Any, answers: Any, place: str, documents: Any = None) -> Question:
    """A question from its cells. `place` says where they are, in an error."""
    for cell in (text, answers, documents):
        if isinstance(cell, ErrorValue):
            raise InputError(f"There is a spreadsheet error, {cell}, at {place}.")
    if isinstance(text, list | dict):
        raise InputError(f"The question at {place} is not text.")
    if not as_text(text).strip():
        raise InputError(f"The question at {place} is empty.")
    aliases = read_list(answers, or_single=True)
    if any(isinstance(alias, list | dict) for alias in aliases):
        raise InputError(f"The answers at {place} are neither a text nor a list of texts.")
    try:
        [accepted] = as_accepted_answers([aliases], 1)
    except InputError:
        raise InputError(f"The question at {place} has no accepted answer.") from None
    try:
        context = "\n\n".join(source.text for source in sources_of(documents_in(documents)))
    except InputError as problem:
        raise InputError(f"The documents at {place} cannot be read: {problem}.") from None
    return Question(as_text(text).strip(), tuple(accepted), context.strip())


def distinct(questions: Iterable[Question]) -> list[Question]:
    """A question that is listed again adds its answers to the first one's."""
    merged: dict[str, Question] = {}
    for question in questions:
        first = merged.get(key := look_alike_key(question.text), question)
        if first.context != question.context:
            raise InputError(
                f"The question {question.text!r:.80} is listed twice, with different documents. "
                "Keep one of them, or word them differently."
            )
        merged[key] = first._replace(answers=tuple(dict.fromkeys(first.answers + question.answers)))
    return list(merged.values())


def read_questions(
    path: PathLike,
    question_column: str | None = None,
    answer_column: str | None = None,
    *,
    documents_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    on_note: Callable[[str], object] = warnings.warn,
) -> list[Question]:
    """The distinct questions in a table. A cell of answers holds one, or several.

    `on_note` hears of what was passed over in the file, such as a title or other sheets.
    """
    names = (question_column,) if question_column else _QUESTION_COLUMNS
    table = read_table(path, names, sheet=sheet, encoding=encoding)
    for note in table.notes:
        on_note(note)
    if not len(table):
        raise InputError(f"{table.path} has no questions.")
    question = table.require(*names, option="--column")
    answer_names = (answer_column,) if answer_column else _ANSWER_COLUMNS
    if answer_column is None and not table.find(*answer_names):
        check_is_no_log(table)
    answers = table.find(*answer_names) or table.require(
        answer_column or "answers", option="--answer-column"
    )
    documents = documents_column and table.require(documents_column, option="--documents-column")
    shown = table.with_text_in([question, answers])
    if answer_column is None:
        candidates = list(dict.fromkeys(filter(None, map(table.find, _ANSWER_COLUMNS))))
        check_are_not_labels(shown, answers, candidates[1:])
        if len(candidates) > 1:
            on_note(
                f"The accepted answers are read from {answers!r}; --answer-column names another."
            )
    for warning in (*table.warnings, *shown.warn_if_numbers(question)):
        on_note(f"Warning: {warning}")
    rows = [
        (row[question], _spellings(row[answers], stored[answers]), f"{place} of {table.path}")
        for (place, row), stored in zip(shown.located(), table, strict=True)
    ]
    cells = _separated([cell for _, cell, _ in rows], answers, on_note)
    contexts = [row[documents] for row in table] if documents else [None] * len(rows)
    return distinct(
        as_question(text, cell, place, context)
        for (text, _, place), cell, context in zip(rows, cells, contexts, strict=True)
    )


def _spellings(shown: Any, stored: Any) -> Any:
    """A date that shows as 04/03/2024 is also accepted in the form that says which is the month."""
    if isinstance(stored, datetime.datetime) and stored.time() == datetime.time():
        is_in_figures = len(re.findall(r"\d+", shown)) == 3
        return [shown, str(stored.date())] if is_in_figures else shown
    return shown


def _separated(cells: list[Any], column: str, on_note: Callable[[str], object]) -> list[Any]:
    """Under a plural heading, "a; b" and "(2, 3)" list two answers. Under another, maybe one."""
    marked = (cell for cell in cells if isinstance(cell, str) and _SEPARATOR.search(cell))
    texts = [cell for cell in marked if read_list(cell, or_single=True) == [cell]]
    is_usual = len(texts) > _RARE_SHARE * len(cells)
    separator = _SEPARATOR if is_usual else _PLAIN_SEPARATOR
    parts = {text: separator.split(text) for text in texts if separator.search(text)}
    example, as_list = f"{next(iter(parts), '')!r:.60}", 'write it as a list such as ["a; b"]'
    if column.strip().lower().endswith("s"):
        if parts:
            on_note(f"A cell such as {example} is read as several answers. For one, {as_list}.")
        return [parts.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]
    if is_usual:
        raise InputError(
            f"A cell of {column!r} such as {example} could be one answer or several. For several, "
            f'name the column "answers"; for one, {as_list}.'
        )
    return [[c] if isinstance(c, str) and _POINT.fullmatch(c.strip()) else c for c in cells]


def hold_apart(
    questions: Sequence[Question], examples: int, limit: int | None = None, seed: int = 0
) -> tuple[list[Question], list[Question]]:
    """At most `limit` questions to evaluate, in their order, and `examples` others.

    They come from opposite ends of one shuffle. So a higher limit only adds questions, and where
    there are enough, every prompt style is evaluated on the same ones.
    """
    unique = distinct(questions)
    if len(unique) <= examples:
        raise InputError(
            f"There are {len(unique)} questions, and the examples in the prompts take {examples}. "
            "Give more, or use fewer examples (--shots, --p-true-examples)."
        )

    def lot(question: Question) -> bytes:
        return hashlib.sha256(f"{seed} {question.text}".encode()).digest()

    shuffled = sorted(unique, key=lot)
    chosen = set(shuffled[: len(unique) - examples][:limit])
    return [question for question in unique if question in chosen], shuffled[::-1][:examples]
