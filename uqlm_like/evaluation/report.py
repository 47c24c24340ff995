"""The HTML report."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from uqlm_like.errors import missing_extra
from uqlm_like.evaluation import tables
from uqlm_like.evaluation.advice import WORTH_PAYING_FOR
from uqlm_like.evaluation.figures import Figures
from uqlm_like.text import well_formed

_PLOTS = ("auroc", "cost", "risk_coverage", "reliability", "correlations")


class ThresholdSection(NamedTuple):
    """What the report on a log says in place of the advice on scorers."""

    sentences: Sequence[str]
    code: str
    cells: Sequence[Sequence[str]]
    notes: Sequence[str]
    method: str


def _drawings(evaluation: Figures) -> dict[str, str]:
    """Each plot as inline SVG, whose black becomes the colour of the page's text."""
    import matplotlib.style

    drawings = {}
    for name in _PLOTS:
        svg = io.StringIO()
        with matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": name}]):
            getattr(evaluation, f"plot_{name}")().savefig(
                svg,
                format="svg",
                transparent=True,
                metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
            )
        text = svg.getvalue()
        drawings[name] = text[text.index("<svg") :].replace("#000000", "currentColor")
    return drawings


def render(
    evaluation: Figures, facts: Mapping[str, str], threshold: ThresholdSection | None = None
) -> str:
    import jinja2

    has_auroc = evaluation.table["auroc"].notna().all()
    try:
        drawings, no_plots = _drawings(evaluation) if has_auroc else {}, None
    except ImportError:  # the figures were paid for, and are worth having without the plots
        drawings, no_plots = {}, missing_extra("Plotting", "plot")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("uqlm_like.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    models = sorted({row.evidence.model for row in evaluation.rows if row.evidence.model})
    shown = evaluation.recommended or evaluation.methods[0]
    shown = threshold.method if threshold else shown
    page = pages.get_template("report.html").render(
        evaluation=evaluation,
        facts={"Model": ", ".join(models), **facts} if models else facts,
        headline=tables.headline(evaluation),
        notes=threshold.notes if threshold else tables.notes(evaluation),
        threshold=threshold,
        cells=tables.cells(evaluation),
        drawings=drawings,
        no_plots=no_plots,
        shown=shown,
        mistakes=evaluation.surest_mistakes(shown),
        margin=WORTH_PAYING_FOR,
    )
    return well_formed(page)
