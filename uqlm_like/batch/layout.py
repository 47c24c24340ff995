"""Which of an input's columns a job reads, and where every column goes in its output."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage

from uqlm_like.batch.cells import (
    ERROR_CODES,
    ErrorValue,
    as_shown,
    as_text,
    is_blank,
    read_list,
    read_structure,
)
from uqlm_like.batch.conversations import conversation_in, ends_with_user, last_reply
from uqlm_like.batch.peer_columns import PeerColumns
from uqlm_like.batch.readers import PROMPT_COLUMNS, TableFile
from uqlm_like.batch.source import is_own_output, name_key, unused_name
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.llm.prompts import is_missing, open_evidence
from uqlm_like.llm.sdk_replies import is_sdk_reply
from uqlm_like.quantifiers.documents import with_documents
from uqlm_like.quantifiers.inputs import given_evidence
from uqlm_like.quantifiers.peers import by_position, with_peer_answers

RESPONSE_COLUMNS = ("response", "responses")
_SAMPLES_COLUMNS = ("sampled_responses", "samples", "sampled_answers")
_DOCUMENTS_COLUMNS = ("documents", "retrieved_contexts", "contexts", "context", "document")
_ONE_SAMPLE = re.compile(r"(?:sample|sampled_response)_?\d+")
_WRITTEN_BY_A_MODEL = re.compile(
    r"(?:pred|prediction|generation|completion|output|reply"
    r"|(?:predicted|generated|model|llm|ai|bot|assistant|actual)"
    r"_?(?:answer|output|response|reply|completion|text))s?"
)


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    prompt: str | None = None
    response: str | None = None
    samples: str | None = None
    new_answers: bool = False
    documents: str | None = None
    reads_documents: bool | None = False
    """Whether the scorers read documents; None where they are left to follow from the columns."""
    peers: tuple[str, ...] = ()
    peer_names: tuple[str, ...] | None = ()
    """Whose answers a column of lists holds. With None, only a chosen column is read."""

    def header_names(self, *, has_model: bool) -> tuple[str, ...]:
        """The names by which to know the header."""
        prompts = (*PROMPT_COLUMNS, "messages") if self.prompt is None else (self.prompt,)
        given = [
            name for name in (self.response, self.samples, self.documents, *self.peers) if name
        ]
        return (*prompts, *given, *(() if has_model else (*RESPONSE_COLUMNS, *_SAMPLES_COLUMNS)))


@dataclass(frozen=True)
class Layout:
    """The columns that hold a row's prompt and, where they are given, its answers."""

    prompt: str | None
    response: str | None = None
    samples: str | None = None
    """A column of lists."""
    single_samples: tuple[str, ...] = ()
    logprobs: str | None = None
    sample_logprobs: str | None = None
    asks_model: bool = False
    """Whether a row is of no use without its prompt."""
    # Checkpoints hold a digest of the repr, so the fields that follow from the file stay out of it.
    has_nulls: bool = field(default=True, repr=False)
    unused_samples: frozenset[str] = field(default=frozenset(), repr=False)
    input_columns: tuple[str, ...] = field(default=(), repr=False)
    """In an earlier output: where the messages may be, of which `prompt` has only the last."""
    truncated: str | None = field(default=None, repr=False)
    """In an earlier output: the column that says whether the answer was cut off."""
    documents: str | None = field(default=None, repr=False)
    peers: PeerColumns = field(default=PeerColumns(), repr=False)
    has_sdk_samples: bool = field(default=False, repr=False)

    @classmethod
    def of(cls, table: TableFile, choices: Choices, *, has_model: bool) -> "Layout":
        layout = cls._by_name(table, choices, has_model=has_model)
        unused = _unused(table, layout.single_samples)
        layout = replace(layout, has_nulls=table.has_nulls, unused_samples=unused)
        layout = replace(layout, has_sdk_samples=_has_sdk_replies(table, layout.samples))
        if is_own_output(table.columns) and layout.prompt == "prompt" and not choices.prompt:
            layout = replace(layout, input_columns=table.columns[: table.columns.index("prompt")])
        if is_own_output(table.columns) and layout.response == "response":
            layout = replace(layout, truncated=table.find("truncated"))
        if layout.response:
            peers = PeerColumns.of(table, choices.peers, choices.peer_names, layout.response)
            layout = replace(layout, peers=peers)
        elif choices.peers:
            raise InputError("--peer-column goes with given answers. For new ones, use --peer.")
        return replace(layout, documents=layout._documents_column(table, choices, has_model))

    def _documents_column(self, table: TableFile, choices: Choices, has_model: bool) -> str | None:
        """One with a usual name is read if a scorer needs it, or nothing else could be scored."""
        if choices.documents is not None:
            if choices.reads_documents is False:
                raise InputError("No scorer reads --documents-column. Add groundedness to them.")
            return table.require(choices.documents, option="--documents-column")
        has_more = has_model or self.samples or self.single_samples or self.logprobs
        is_read = not has_more if choices.reads_documents is None else choices.reads_documents
        found = table.find(*_DOCUMENTS_COLUMNS) if is_read else None
        return None if found in (self.prompt, self.response) else found

    @property
    def default_scorers(self) -> list[str] | None:
        """The scorers that these columns call for. None stands for the usual ones."""
        return ["groundedness"] if self.documents else None

    @classmethod
    def _by_name(cls, table: TableFile, choices: Choices, *, has_model: bool) -> "Layout":
        def column(chosen: str | None, usual: Sequence[str], option: str) -> str | None:
            return table.find(*usual) if chosen is None else table.require(chosen, option=option)

        prompt = column(choices.prompt, PROMPT_COLUMNS, "--column") or _conversations(table)
        if choices.new_answers:
            if choices.response or choices.samples or not has_model:
                raise InputError("--new-answers needs --model, and no column of given answers.")
            return cls(prompt or table.require(*PROMPT_COLUMNS, option="--column"), asks_model=True)
        samples = column(choices.samples, _SAMPLES_COLUMNS, "--samples-column")
        singles = [c for c in table.columns if not samples and _ONE_SAMPLE.fullmatch(name_key(c))]
        # Beside a question, `answer` is mostly the right answer, which is not what to score.
        loose = ("answer",) if (samples or singles) and not has_model else ()
        response = column(choices.response, (*RESPONSE_COLUMNS, *loose), "--response-column")
        if response and choices.response is None:
            check_is_the_models(table, response, choices)
        if response is None or (response == prompt and not _has_replies(table, response)):
            prompt = prompt or table.require(*PROMPT_COLUMNS, option="--column")
            if has_model and choices.samples is None:
                return cls(prompt, asks_model=True)
            raise InputError(
                f"{table.path} has no column 'response' to score. Name the column of answers with "
                "--response-column, or get answers with --model, such as --model openai:NAME."
            )
        if has_model and not (choices.response or samples or singles):
            raise InputError(
                f"{table.path} already has a column {response!r}. To score those answers, add "
                f"--response-column {response!r}. To ask the model anew, add --new-answers."
            )
        logprobs = table.find("logprobs_results", "logprobs")
        sample_logprobs = table.find("sampled_logprobs_results", "sampled_logprobs")
        if draws := has_model and not (samples or singles):
            prompt = prompt or table.require(*PROMPT_COLUMNS, option="--column")
        return cls(prompt, response, samples, tuple(singles), logprobs, sample_logprobs, draws)

    def in_words(self) -> str:
        source = f"from column {self.prompt!r}" if self.prompt else "are not given (see --column)"
        parts = [f"Prompts {source}"]
        if self.response:
            parts.append(f"answers from {self.response!r}")
        if samples := [self.samples] if self.samples else self.single_samples:
            parts.append(f"samples from {', '.join(map(repr, samples))}")
        if self.documents:
            parts.append(f"documents from {self.documents!r}")
        if self.peers.all:
            parts.append(f"peers' answers from {', '.join(map(repr, self.peers.all))}")
        return "; ".join(parts) + "."

    @property
    def text_columns(self) -> list[str]:
        """The columns whose numbers and dates are meant as text."""
        names = (
            self.prompt,
            self.response,
            self.documents,
            *self.single_samples,
            *self.peers.single,
        )
        return list(filter(None, names))

    def item(self, row: Mapping[str, Any]) -> Any:
        """What a run takes for the row: its evidence, or the error with which it fails alone."""
        for column in filter(None, (*self.text_columns, self.samples)):
            cell = row[column]
            is_code = column == self.prompt and isinstance(cell, str) and cell in ERROR_CODES
            if is_code or isinstance(cell, ErrorValue):
                return InputError(f"the column {column!r} holds the spreadsheet error {cell}")
        prompt = self._prompt_in(row)
        if self.asks_model and (not prompt or is_blank(prompt)):
            return InputError("the prompt is empty")
        evidence = self._evidence_in(row, prompt)
        if self.documents:
            evidence = with_documents(evidence, documents_in(row[self.documents]))
        return self._with_peers(evidence, row) if self.peers.all else evidence

    def _with_peers(self, evidence: Evidence, row: Mapping[str, Any]) -> Evidence:
        """A blank cell in a peer's own column means that the peer failed."""
        listed, cells = self.peers.listed, {column: row[column] for column in self.peers.single}
        cell = read_structure(row[listed]) if listed else None
        if isinstance(cell, dict) and not is_sdk_reply(cell):
            cells = cell | cells
        else:
            cells = by_position(read_list(cell, or_single=True), self.peers.names) | cells
        answers = {
            name: None if is_blank(answer) else _text_or_structure(as_shown(answer))
            for name, answer in cells.items()
        }
        return with_peer_answers(evidence, answers)

    def _evidence_in(self, row: Mapping[str, Any], prompt: Any) -> Evidence:
        if self.response is None:
            return open_evidence(prompt)

        def listed(column: str | None) -> list[Any] | None:
            cell = read_structure(row[column]) if column else None
            try:
                return read_list(cell.get("content") if isinstance(cell, dict) else cell) or None
            except InputError as problem:
                raise InputError(f"in column {column!r}, {problem}") from None

        response = _text_or_structure(row[self.response])
        if last := last_reply(prompt):
            # Asked after its own answer, a model would repeat it.
            if self.response == self.prompt or _says_the_same(last, response):
                prompt, response = prompt[:-1], last if self.response == self.prompt else response
        elif self.response == self.prompt:
            response = None
        is_cut_off = self.truncated and as_text(row[self.truncated]).lower() == "true"
        if is_cut_off and not is_sdk_reply(response):
            response = AIMessage(response, response_metadata={"finish_reason": "length"})
        if self.samples and is_sdk_reply(whole := row[self.samples]):
            samples = [whole]
        else:
            samples = listed(self.samples) or self.singles_in(row)
        return given_evidence(
            prompt,
            response,
            [_text_or_structure(as_shown(sample)) for sample in samples],
            listed(self.logprobs),
            listed(self.sample_logprobs),
        )

    def singles_in(self, row: Mapping[str, Any]) -> list[Any]:
        """The samples that have a column each. An empty text counts, as it does in a list."""
        cells = [row[name] for name in self.single_samples if name not in self.unused_samples]
        if self.has_nulls:
            return [cell for cell in cells if not is_missing(cell)]
        # In a spreadsheet, a blank may be an empty reply or padding. A few are left out, but a row
        # must not look confident because most of its samples are gone.
        filled = [cell for cell in cells if not is_blank(cell)]
        return cells if 0 < 2 * len(filled) < len(cells) else filled

    def _prompt_in(self, row: Mapping[str, Any]) -> Any:
        prompt = _text_or_structure(row[self.prompt]) if self.prompt else ""
        for column in self.input_columns:
            messages = conversation_in(row[column])
            with contextlib.suppress(InputError):
                last = last_reply(messages) if self.response else None
                response = _text_or_structure(row.get(self.response or ""))
                if messages and last and _says_the_same(last, response):
                    messages = messages[:-1]
                is_asked = messages and ends_with_user(messages)
                if is_asked and open_evidence(messages).prompt == prompt:
                    return messages
        return conversation_in(prompt) or prompt


def check_is_the_models(table: TableFile, column: str, choices: Choices) -> None:
    """Raise if a column that was found by its name may hold the right answers instead."""
    others = {name_key(name) for name in (column, choices.samples or "", *choices.peers)}
    rivals = [
        name
        for name in table.columns
        if name_key(name) not in others and _WRITTEN_BY_A_MODEL.fullmatch(name_key(name))
    ]
    if rivals and name_key(column) in ("answer", "output"):
        raise InputError(
            f"Which column of {table.path} has the model's answers, {rivals[0]!r} or {column!r}? "
            "Name it with --response-column."
        )


def _conversations(table: TableFile) -> str | None:
    """The column "messages", as logs of requests have it."""
    column = table.find("messages")
    return column if column and any(conversation_in(row[column]) for row in table) else None


def _has_replies(table: TableFile, column: str) -> bool:
    return any(last_reply(conversation_in(row[column])) for row in table)


def _says_the_same(message: Any, response: Any) -> bool:
    first, second = (given_evidence(None, reply, None).answer for reply in (message, response))
    return bool(first and second and first.text.strip() == second.text.strip())


def _unused(table: TableFile, columns: Sequence[str]) -> frozenset[str]:
    """Those of a spreadsheet's columns that are blank all the way down."""
    blank = frozenset(columns if len(table) > 1 and not table.has_nulls else ())
    for row in table if blank else ():
        if not (blank := frozenset(name for name in blank if is_blank(row[name]))):
            break
    return blank


def documents_in(cell: Any) -> list[Any]:
    """A list of documents, or one. A blank cell means that none was retrieved."""
    listed = read_list(read_structure(cell), or_single=True)
    return [_text_or_structure(as_shown(document)) for document in listed]


def _has_sdk_replies(table: TableFile, column: str | None) -> bool:
    """Whether the first row with samples has them as an SDK gave them."""
    cells = (row[column] for row in table) if column else ()
    first = next((cell for cell in cells if cell and not is_blank(cell)), None)
    return any(map(is_sdk_reply, read_list(first, or_single=True)))


def _text_or_structure(cell: Any) -> Any:
    """A spreadsheet keeps 1969 as a number, and it is a prompt or an answer all the same."""
    return cell if isinstance(cell, str | list | dict) else as_text(cell)


@dataclass(frozen=True)
class Merge:
    """An output row: the input's columns, then the result's. No value of the input is lost."""

    kept: Mapping[str, str]
    """The output's name for each input column."""
    added: Sequence[str]

    @classmethod
    def of(cls, inputs: Iterable[str], results: Sequence[str], layout: Layout) -> "Merge":
        inputs = list(inputs)
        # These say what the result's column of that name would say, so they are written once.
        same = {"prompt": layout.prompt, "response": layout.response}
        kept: dict[str, str] = {}
        for name in inputs:
            if name == layout.samples == "sampled_responses" and not layout.has_sdk_samples:
                continue  # the result's list has these, and any that were drawn
            collides = name in results and same.get(name) != name
            taken = [*inputs, *results, *kept.values()]
            kept[name] = unused_name(f"input_{name}", taken) if collides else name
        return cls(kept, [name for name in results if name not in kept.values()])

    @property
    def columns(self) -> list[str]:
        return [*self.kept.values(), *self.added]

    def __call__(self, row: Mapping[str, Any], result: Mapping[str, Any]) -> list[Any]:
        return [*(row[name] for name in self.kept), *(result.get(name) for name in self.added)]
