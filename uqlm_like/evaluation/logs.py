"""Reading a log of prompts, responses and labels into rows as a guard would meet them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, SystemMessage

from uqlm_like.batch.cells import as_text
from uqlm_like.batch.conversations import conversation_in
from uqlm_like.batch.inputs import Input
from uqlm_like.batch.layout import RESPONSE_COLUMNS, Choices, Layout, check_is_the_models
from uqlm_like.batch.readers import PROMPT_COLUMNS, TableFile, read_table
from uqlm_like.batch.source import is_own_output
from uqlm_like.errors import InputError
from uqlm_like.evaluation.typed_labels import read_labels
from uqlm_like.evidence import Evidence
from uqlm_like.llm.prompts import messages_of, open_evidence

_ANSWER_COLUMNS = (*RESPONSE_COLUMNS, "completion", "output", "reply", "answer", "messages")
_SYSTEM_COLUMNS = ("system_prompt", "system_message")
_HISTORY_COLUMNS = ("history", "chat_history", "conversation_history")
_OPENING_CHARACTERS = 200
_MANY_REPEATS = 0.2


class LabelChoices(NamedTuple):
    """The column of labels, and the user's own words for right and wrong."""

    column: str
    right: Sequence[str] = ()
    wrong: Sequence[str] = ()


class Entry(NamedTuple):
    """One labelled row."""

    place: str
    evidence: Evidence
    is_right: bool
    earlier_confidence: object = None
    """Its cell in the column `confidence`, if the log has one."""


@dataclass(frozen=True)
class Log:
    path: Path
    entries: list[Entry]
    unlabelled: int
    earlier_columns: tuple[str, ...] = ()
    """In the output of `uqlm-like score`, the columns from `confidence` on."""
    has_confidence: bool = False
    has_documents: bool = False
    """Whether most rows have some."""
    moved_documents: bool = False
    """Whether documents that the log keeps apart were put into the prompts."""
    moved_turns: bool = False
    """The same for system prompts and earlier turns."""
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def evidence(self) -> list[Evidence]:
        return [entry.evidence for entry in self.entries]

    @property
    def labels(self) -> list[bool]:
        return [entry.is_right for entry in self.entries]

    def mostly(self, has: Callable[[Evidence], object]) -> bool:
        return 2 * sum(bool(has(row)) for row in self.evidence) > len(self.entries)

    def without(self, is_unfit: Callable[[Evidence], bool], why: str) -> "Log":
        kept = [entry for entry in self.entries if not is_unfit(entry.evidence)]
        if not kept:
            raise _no_usable_row(self.path, why)
        left_out = self.left_out + Counter({why: len(self.entries) - len(kept)})
        return replace(self, entries=kept, left_out=left_out)

    @property
    def peer_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.evidence for name in row.peers or ()))

    def with_peers(self, names: Collection[str]) -> "Log":
        """The rows with the replies of these peers only."""

        def trimmed(row: Evidence) -> Evidence:
            peers = {n: peer for n, peer in (row.peers or {}).items() if n in names and peer.reply}
            return row.replace(peers=peers or None)

        entries = [entry._replace(evidence=trimmed(entry.evidence)) for entry in self.entries]
        return replace(self, entries=entries)

    def at_most(self, limit: int | None, seed: int) -> "Log":
        """A random part. A higher limit only adds rows to it."""

        def lot(entry: Entry) -> bytes:
            return hashlib.sha256(f"{seed} {entry.place}".encode()).digest()

        chosen = {entry.place for entry in sorted(self.entries, key=lot)[:limit]}
        return replace(self, entries=[entry for entry in self.entries if entry.place in chosen])


def read_log(
    path: str | Path,
    label_choices: LabelChoices,
    choices: Choices,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    reads_system_prompts: bool = True,
    on_note: Callable[[str], object] = lambda _: None,
) -> Log:
    """The labelled rows. Their columns are read as `uqlm-like score` reads them."""
    names = (*choices.header_names(has_model=False), label_choices.column)
    table = read_table(path, names, sheet=sheet, encoding=encoding)
    column = table.require(label_choices.column, option="--label-column")
    source = Input(table, _layout(table, choices, column))
    system = table.find(*_SYSTEM_COLUMNS) if reads_system_prompts else None
    history = table.find(*_HISTORY_COLUMNS)
    history = history if history and any(conversation_in(row[history]) for row in table) else None
    more = {"system prompts": system, "earlier turns": history, "labels": column}
    also = "".join(f"; {what} from {name!r}" for what, name in more.items() if name)
    on_note(" ".join([*table.notes, f"{source.layout.in_words()[:-1]}{also}."]))
    for warning in source.warnings:
        on_note(f"Warning: {warning}")
    cells = ((place, row[column]) for place, row in table.located())
    labels = read_labels(cells, column, label_choices.right, label_choices.wrong)

    is_scored = is_own_output(table.columns) and "confidence" in table.columns
    confidence = "confidence" if is_scored else table.find("confidence")
    entries, left_out, with_documents = [], Counter[str](), 0
    moved_documents = moved_turns = False
    for (place, row), label in zip(source.table.located(), labels, strict=True):
        if label is None:
            continue
        item = source.layout.item(row)
        if isinstance(item, InputError):
            left_out[str(item)] += 1
        elif not (item.prompt or item.messages or _document_texts(item)):
            left_out["the prompt is empty"] += 1
        else:
            continued = _with_history(item, conversation_in(row[history]) if history else None)
            instructed = _with_system_prompt(continued, as_text(row[system]) if system else "")
            evidence = _with_documents_in_prompt(instructed)
            with_documents += bool(_document_texts(item))
            moved_turns |= instructed.messages != item.messages
            moved_documents |= evidence.messages != instructed.messages
            entries.append(Entry(place, evidence, label, row[confidence] if confidence else None))
    if not entries:
        raise _no_usable_row(table.path, next(iter(left_out)))
    _warn_of_repeats(entries, on_note)
    return Log(
        table.path,
        entries,
        unlabelled=labels.count(None),
        earlier_columns=table.columns[table.columns.index("confidence") :] if is_scored else (),
        has_confidence=confidence is not None,
        has_documents=2 * with_documents > len(entries),
        moved_documents=moved_documents,
        moved_turns=moved_turns,
        left_out=left_out,
    )


def _no_usable_row(path: Path, why: str) -> InputError:
    return InputError(f"No labelled row of {path} can be used: {why}.")


def _layout(table: TableFile, choices: Choices, labels: str) -> Layout:
    response = choices.response or table.find(*_ANSWER_COLUMNS)
    if response is None:
        table.require(*RESPONSE_COLUMNS, option="--response-column")
    elif choices.response is None:
        check_is_the_models(table, response, choices)
    layout = Layout.of(table, replace(choices, response=response), has_model=False)
    if layout.prompt is None:  # a guard reads the prompt too, so the scores would differ
        table.require(*PROMPT_COLUMNS, option="--column")
    if labels in (*layout.text_columns, *layout.peers.all, layout.samples):
        raise InputError(f"The column {labels!r} cannot hold both the labels and the texts.")
    return layout


def _document_texts(row: Evidence) -> list[str]:
    return [document.text for document in row.documents or () if document.text.strip()]


def _messages(row: Evidence) -> list[BaseMessage]:
    return messages_of(row) if row.prompt or row.messages else []


def _with_history(row: Evidence, history: Any) -> Evidence:
    """A history may have been logged after the turn, and so end with its prompt and answer."""
    if not history or len(messages := _messages(row)) != 1:
        return row
    listed = history if isinstance(history, list) else [history]
    turns = messages_of(open_evidence([*listed, *messages]))[:-1]
    for place in range(max(0, len(turns) - 2), len(turns)):
        if turns[place].type == "human" and turns[place].text == row.prompt:
            turns = turns[:place]
            break
    return row.replace(messages=open_evidence([*turns, *messages]).messages)


def _with_system_prompt(row: Evidence, text: str) -> Evidence:
    """Samples that were drawn without it would answer another prompt than the response did."""
    messages = _messages(row)
    if not (text.strip() and messages) or any(text.strip() in each.text for each in messages):
        return row
    return row.replace(messages=open_evidence([SystemMessage(text), *messages]).messages)


def _with_documents_in_prompt(row: Evidence) -> Evidence:
    """A guard finds its sources in the prompt, and the samples need them there too."""
    messages = _messages(row)
    shown = " ".join(" ".join(str(message.text) for message in messages).split())
    texts = _document_texts(row)
    openings = (" ".join(text[:_OPENING_CHARACTERS].split()) for text in texts)
    if all(opening in shown for opening in openings):
        return row.replace(documents=None)
    opened = open_evidence([SystemMessage("\n\n".join(texts)), *messages])
    return row.replace(documents=None, messages=opened.messages)


def _warn_of_repeats(entries: Sequence[Entry], on_note: Callable[[str], object]) -> None:
    rows = (entry.evidence for entry in entries)
    distinct = {(row.prompt, str(row.messages), row.answer and row.answer.text) for row in rows}
    if (repeats := len(entries) - len(distinct)) > _MANY_REPEATS * len(entries):
        on_note(
            f"Warning: {repeats:,} rows repeat an earlier prompt and response. Each counts as a "
            "request of its own. If they are copies, remove them, or the promise will not hold."
        )
