"""Which of an input's columns a job reads, and where every column goes in its output."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uqlm_like.batch.cells import as_text, is_blank, read_list
from uqlm_like.batch.readers import PROMPT_COLUMNS, TableFile
from uqlm_like.batch.source import name_key, unused_name
from uqlm_like.errors import InputError
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.quantifiers.inputs import given_evidence

RESPONSE_COLUMNS = ("response", "responses")
_SAMPLES_COLUMNS = ("sampled_responses", "samples", "sampled_answers")
_ONE_SAMPLE = re.compile(r"(?:sample|sampled_response)_?\d+")


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    prompt: str | None = None
    response: str | None = None
    samples: str | None = None
    new_answers: bool = False

    def header_names(self, *, has_model: bool) -> tuple[str, ...]:
        """The names by which to know the header."""
        prompts = PROMPT_COLUMNS if self.prompt is None else (self.prompt,)
        given = [name for name in (self.response, self.samples) if name]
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

    @classmethod
    def of(cls, table: TableFile, choices: Choices, *, has_model: bool) -> "Layout":
        def column(chosen: str | None, usual: Sequence[str], option: str) -> str | None:
            return table.find(*usual) if chosen is None else table.require(chosen, option=option)

        prompt = column(choices.prompt, PROMPT_COLUMNS, "--column")
        if choices.new_answers:
            if choices.response or choices.samples or not has_model:
                raise InputError("--new-answers needs --model, and no column of given answers.")
            return cls(prompt or table.require(*PROMPT_COLUMNS, option="--column"), asks_model=True)
        samples = column(choices.samples, _SAMPLES_COLUMNS, "--samples-column")
        singles = [c for c in table.columns if not samples and _ONE_SAMPLE.fullmatch(name_key(c))]
        # Beside a question, `answer` is mostly the right answer, which is not what to score.
        loose = ("answer",) if (samples or singles) and not has_model else ()
        response = column(choices.response, (*RESPONSE_COLUMNS, *loose), "--response-column")
        if response is None or response == prompt:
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
        return "; ".join(parts) + "."

    def item(self, row: Mapping[str, Any]) -> Any:
        """What a run takes for the row. An empty prompt is left for the run to refuse."""
        prompt = _text_or_structure(row[self.prompt]) if self.prompt else ""
        if self.asks_model and (not prompt or is_blank(prompt)):
            return ""
        if self.response is None:
            return open_evidence(prompt)

        def listed(column: str | None) -> list[Any] | None:
            cell = row[column] if column else None
            try:
                return read_list(cell.get("content") if isinstance(cell, dict) else cell) or None
            except InputError as problem:
                raise InputError(f"in column {column!r}, {problem}") from None

        singles = [row[column] for column in self.single_samples if not is_blank(row[column])]
        return given_evidence(
            prompt,
            _text_or_structure(row[self.response]),
            [_text_or_structure(sample) for sample in listed(self.samples) or singles],
            listed(self.logprobs),
            listed(self.sample_logprobs),
        )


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
            if name == layout.samples == "sampled_responses":
                continue  # the result's list has these, and any that were drawn
            collides = name in results and same.get(name) != name
            taken = [*inputs, *results, *kept.values()]
            kept[name] = unused_name(f"input_{name}", taken) if collides else name
        return cls(kept, [name for name in results if name not in kept.values()])

    @property
    def columns(self) -> list[str]:
        return [*self.kept.values(), *self.added]

    def __call__(self, row: Mapping[str, Any], result: Mapping[str, Any]) -> list[Any]:
        return [*(row[name] for name in self.kept), *(result[name] for name in self.added)]
