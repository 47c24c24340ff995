"""Rows as HTML for notebooks: no JavaScript, any theme, and all text escaped."""

from __future__ import annotations

import functools
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, Protocol

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from uqlm_like.evidence import Generation
from uqlm_like.scorers.claims import ScoredClaim
from uqlm_like.scorers.fields import ScoredField

_ROWS_SHOWN = 20
_TOKENS_SHOWN = 2000
_ALTERNATIVES_SHOWN = 5
_CLAIMS_SHOWN = 200
_CONTEXT_SHOWN = 60


class ShownRow(Protocol):
    """What this module reads of a row. The template reads the rest."""

    @property
    def response(self) -> str | None: ...
    @property
    def confidence(self) -> float: ...
    @property
    def claims(self) -> Sequence[ScoredClaim]: ...


class _Shaded(NamedTuple):
    text: str
    doubt: float
    tooltip: str


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text) - length:,} more)"


def _as_json(value: object) -> str:
    return _shortened(json.dumps(value, ensure_ascii=False), 300)


def _doubtful_first(fields: Sequence[ScoredField]) -> list[ScoredField]:
    """Those that count come first. Unjudged ones have NaN, which does not sort."""
    return sorted(fields, key=lambda f: (not f.counts, f.confidence if f.confidence >= 0 else 2))


def _number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2f}" if abs(value) < 1e4 else f"{value:.1e}"


def _tokens(answer: Generation) -> list[_Shaded]:
    """The answer token by token, each with its rivals."""
    tokens = answer.tokens
    if not tokens or len(tokens.texts) > _TOKENS_SHOWN:
        return []
    shown = []
    for place, (text, logprob) in enumerate(zip(tokens.texts, tokens.logprobs, strict=True)):
        rivals = tokens.alternatives[place][:_ALTERNATIVES_SHOWN] if tokens.alternatives else ()
        choices = [(text, logprob), *(rival for rival in rivals if rival[0] != text)]
        tooltip = "\n".join(f"{math.exp(value):.0%}  {token}" for token, value in choices)
        shown.append(_Shaded(text, 1 - math.exp(logprob), tooltip))
    return shown


def _claim_tooltip(claim: ScoredClaim) -> str:
    finding = f"\n{claim.verdict}, document {claim.document}: {claim.passage}"
    return f"{claim.confidence:.2f}  {claim.text}{finding if claim.verdict else ''}"


def _sentences(row: ShownRow) -> list[_Shaded]:
    """The answer in stretches: each sentence with the doubt in its weakest claim, and the gaps."""
    text, by_span = row.response or "", defaultdict(list)
    for claim in row.claims[:_CLAIMS_SHOWN]:
        if claim.start is not None and claim.end is not None and not math.isnan(claim.confidence):
            by_span[claim.start, claim.end].append(claim)
    shown, position = [], 0
    for (start, end), claims in by_span.items():
        tooltip = "\n".join(map(_claim_tooltip, claims))
        doubt = 1 - min(claim.confidence for claim in claims)
        shown += [_Shaded(text[position:start], 0, ""), _Shaded(text[start:end], doubt, tooltip)]
        position = end
    return shown and [*shown, _Shaded(_shortened(text[position:], 2000), 0, "")]


def _final_answer(answer: Generation) -> tuple[str, str, str] | None:
    """The final answer, with the words before and after it. None if it is the whole reply."""
    text, span = answer.compared_text, answer.parts and answer.parts.answer
    if not span or text[slice(*span)] == answer.text.strip().rstrip("."):
        return None
    start, end = max(0, span[0] - _CONTEXT_SHOWN), span[1] + _CONTEXT_SHOWN
    before = "…" * (start > 0) + text[start : span[0]]
    return before, text[slice(*span)], text[span[1] : end] + "…" * (end < len(text))


@functools.cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__name__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shortened": _shortened,
        "number": _number,
        "as_json": _as_json,
        "doubtful_first": _doubtful_first,
        "tokens": _tokens,
        "final_answer": _final_answer,
        "sentences": _sentences,
    }
    return environment.get_template("rows.html")


def result_html(rows: Sequence[ShownRow]) -> str:
    """A table of the first rows, each of which opens into its explanation."""
    scored = [row.confidence for row in rows if not math.isnan(row.confidence)]
    facts = [f"{len(rows):,} row{'s' * (len(rows) != 1)}"]
    if scored:
        facts.append(f"median confidence {median(scored):.2f}")
    if len(scored) < len(rows):
        facts.append(f"{len(rows) - len(scored):,} not scored")
    if len(rows) > _ROWS_SHOWN:
        facts.append(f"the first {_ROWS_SHOWN} are shown; see least_confident() and to_df()")
    return _template().render(rows=rows[:_ROWS_SHOWN], caption=" · ".join(facts), is_open=False)


def row_html(row: ShownRow) -> str:
    """One row with its explanation open."""
    return _template().render(rows=[row], caption="", is_open=True)
