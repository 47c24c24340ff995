"""An evaluation's table and notes as text, for the terminal, Markdown and the report alike."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence

from uqlm_like.evaluation.bootstrap import Interval
from uqlm_like.evaluation.figures import Figures

_COLUMNS = {
    "auprc": ("AUPRC", ".3f"),
    "aurc": ("AURC", ".3f"),
    "brier": ("Brier", ".3f"),
    "calibration_error": ("ECE", ".3f"),
    "generations": ("Generations", ".1f"),
    "requests": ("Requests", ".1f"),
    "input_tokens": ("Tokens in", ",.0f"),
    "output_tokens": ("Tokens out", ",.0f"),
}
_WIDTH = 100
_REASONS_SHOWN = 8


def cells(evaluation: Figures) -> list[list[str]]:
    """The headings, then a line a method. Columns with nothing to say are left out."""
    table = evaluation.table
    intervals = table[["auroc", "auroc_low", "auroc_high"]].to_numpy().tolist()
    columns = {
        "Method": [
            f"{name} (fitted)" if name in evaluation.selected else name for name in table.index
        ],
        "AUROC (95%)": [Interval(*interval).text() for interval in intervals],
    }
    for name, (heading, style) in _COLUMNS.items():
        if table[name].notna().any():
            columns[heading] = ["-" if math.isnan(x) else format(x, style) for x in table[name]]
    if any(table["local_models"]):
        columns["Also runs"] = list(table["local_models"])
    if table["unscored"].any():
        columns["Unscored"] = list(map(str, table["unscored"]))
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def headline(evaluation: Figures) -> str:
    compared, right = len(evaluation.rows), int(evaluation.correct.sum())
    given = compared + sum(evaluation.left_out.values())
    return (
        f"Compared on {compared:,} of {given:,} answers: {right:,} right "
        f"({right / compared:.0%}) and {compared - right:,} wrong."
    )


def notes(evaluation: Figures) -> list[str]:
    """All that the table leaves out, and what weakens it."""
    counts = list(evaluation.left_out.items())
    lines = [f"Left out, {count:,}: {why}." for why, count in counts[:_REASONS_SHOWN]]
    if rest := sum(count for _, count in counts[_REASONS_SHOWN:]):
        lines.append(f"Left out, {rest:,}: other reasons.")
    for why in dict.fromkeys(evaluation.skipped.values()):
        names = [name for name, reason in evaluation.skipped.items() if reason == why]
        lines.append(f"Skipped {', '.join(names)}: {why}.")
    if cut := sum(row.truncated for row in evaluation.rows):
        lines.append(f"Answers that the token limit cut off, compared as they are: {cut:,}.")
    if inverted := [n for n in evaluation.methods if evaluation.table["auroc_high"][n] < 0.5]:
        lines.append(f"Surer of wrong answers than of right ones here: {', '.join(inverted)}.")
    return lines


def _plain(text: str) -> str:
    """Reasons quote servers and models, whose control characters would steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def as_text(evaluation: Figures) -> str:
    columns = list(zip(*cells(evaluation), strict=True))
    # All the columns would not fit in a terminal.
    has_requests = evaluation.table["requests"].notna().all()
    hidden = {"AURC", "Brier", *["Generations"] * bool(has_requests)}
    columns = [column for column in columns if column[0] not in hidden]
    above, table = [headline(evaluation), *notes(evaluation)], list(zip(*columns, strict=True))
    return "\n\n".join([wrapped(above), aligned(table), wrapped(evaluation.advice)])


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """A table for the terminal: names on the left, then figures."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for name, *rest in lines
    )


def wrapped(lines: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(_plain(line), _WIDTH, subsequent_indent="  ") for line in lines)


def as_markdown(evaluation: Figures) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*|<\[$]", r"\\\g<0>", _plain(text))

    headings, *lines = cells(evaluation)
    rule = ["---", *["---:"] * (len(headings) - 1)]
    table = [f"| {' | '.join(map(escaped, line))} |" for line in (headings, rule, *lines)]
    listed = "\n".join(f"- {escaped(note)}" for note in notes(evaluation))
    advice = escaped(" ".join(evaluation.advice))
    return "\n\n".join(filter(None, [headline(evaluation), "\n".join(table), listed, advice]))
