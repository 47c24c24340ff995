"""The five plots. They go round pyplot, so they open no window and leave no state behind."""

from __future__ import annotations

import functools
import io
import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from uqlm_like.errors import missing_extra
from uqlm_like.evaluation.costs import Cost, prices
from uqlm_like.learn.regression import Array

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Mid-tones, which show on white and on black, and which colour-blind readers can tell apart.
_COLOURS = ("#2f86d6", "#e0781f", "#1fa585", "#c765ad")
_MARKERS = "osD^"
_GREY = "#8a8a8a"
_KINDS = ("one answer", "with samples", "fitted")
_WIDE, _HALF = 9.0, 4.6
_LINE = 0.06  # of the height of the axes


@functools.cache
def _figure_class() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("Plotting", "plot") from None

    class Plot(Figure):
        def _repr_png_(self) -> bytes:
            """A notebook shows figures only once pyplot has been used, unless they have this."""
            image = io.BytesIO()
            self.savefig(image, format="png")
            return image.getvalue()

    return Plot


def _canvas(width: float, height: float, x: str = "", y: str = "") -> tuple[Figure, Axes]:
    figure: Figure = _figure_class()(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=_GREY, alpha=0.2)
    return figure, axes


def _label(name: object) -> str:
    return str(name).replace("$", r"\$")


def _legend(figure: Figure, columns: int) -> None:
    figure.legend(loc="outside upper center", ncols=columns, frameon=False)


def _points(axes: Axes, table: pd.DataFrame, x: Array, y: Array) -> None:
    kinds = np.where(table["fitted"], 2, table["generations"] > 1)
    for kind in np.unique(kinds):
        own, style = kinds == kind, {"color": _COLOURS[kind], "label": _KINDS[kind]}
        axes.plot(x[own], y[own], _MARKERS[kind], **style)  # type: ignore[arg-type]


def auroc(table: pd.DataFrame, recommended: str | None) -> Figure:
    figure, axes = _canvas(_WIDE, 1.1 + 0.27 * len(table), "AUROC, with its 95% interval")
    places = -np.arange(len(table))
    axes.axvline(0.5, color=_GREY, linestyle=":", label="guessing")
    axes.hlines(places, table["auroc_low"], table["auroc_high"], color=_GREY)
    _points(axes, table, table["auroc"].to_numpy(), places)
    axes.set_yticks(places, list(map(_label, table.index)))
    axes.set_ylim(places[-1] - 0.6, 0.6)
    for name, text in zip(table.index, axes.get_yticklabels(), strict=True):
        text.set_fontweight("bold" if name == recommended else "normal")
    _legend(figure, 4)
    return figure


def cost(table: pd.DataFrame, costs: dict[str, Cost], recommended: str | None) -> Figure:
    unit, price = prices(costs)
    figure, axes = _canvas(_WIDE, 4.5, f"{unit.capitalize()} a question", "AUROC")
    x, y = np.array([price[name] for name in table.index]), table["auroc"].to_numpy()
    order = np.argsort(x, kind="stable")
    best = np.maximum.accumulate(y[order])
    axes.step(x[order], best, where="post", color=_GREY, label="best at that cost or less")
    _points(axes, table, x, y)
    axes.set_xlim(0, x.max() * 1.08)
    # Methods crowd at a few costs, so only the best near each is named, in a column at the side.
    _, best_near = np.unique(np.round(x / x.max(), 1), return_index=True)
    named = sorted({*best_near.tolist(), *np.flatnonzero(table.index == recommended).tolist()})
    bottom, top = axes.get_ylim()
    level = 1 + _LINE
    for rank, place in enumerate(named):
        room_below = (len(named) - 1 - rank) * _LINE
        level = max(room_below, min(level - _LINE, (y[place] - bottom) / (top - bottom)))
        axes.annotate(
            _label(table.index[place]),
            (x[place], y[place]),
            (1.04, level),
            textcoords="axes fraction",
            verticalalignment="center",
            fontweight="bold" if table.index[place] == recommended else "normal",
            arrowprops={"arrowstyle": "-", "color": _GREY, "linestyle": ":", "relpos": (0, 0.5)},
        )
    _legend(figure, 4)
    return figure


def correlations(matrix: pd.DataFrame) -> Figure:
    size, values = len(matrix), matrix.to_numpy()
    figure, axes = _canvas(_WIDE, 2.0 + 0.34 * size)
    axes.grid(False)
    axes.pcolormesh(np.ma.masked_invalid(values), cmap="RdBu", vmin=-1, vmax=1)
    places, names = np.arange(size) + 0.5, list(map(_label, matrix.index))
    axes.set_xticks(places, names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(places, names)
    axes.invert_yaxis()
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "#fefefe" if abs(value) > 0.6 else "#111111"
            x, y = column + 0.5, row + 0.5
            axes.text(x, y, f"{value:.2f}", ha="center", va="center", size=8, color=colour)
    return figure


def reliability(bins: Mapping[str, pd.DataFrame]) -> Figure:
    figure, axes = _canvas(_HALF, 4.8, "Confidence", "Share of answers that are right")
    axes.plot([0, 1], [0, 1], ":", color=_GREY, label="calibrated")
    for (name, table), colour in zip(bins.items(), itertools.cycle(_COLOURS)):
        if len(table):
            x, y, rows = (table[column] for column in ("confidence", "accuracy", "rows"))
            axes.plot(x, y, color=colour, linewidth=1.2, label=_label(name))
            axes.scatter(x, y, s=4 + 300 * rows / rows.sum(), color=colour, alpha=0.8, linewidth=0)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    _legend(figure, 2)
    return figure


def risk_coverage(curves: Mapping[str, Array], error_rate: float) -> Figure:
    figure, axes = _canvas(
        _HALF, 4.8, "Share of answers kept, surest first", "Share of those that are wrong"
    )
    axes.axhline(error_rate, color=_GREY, linestyle=":", label="guessing")
    for (name, risks), colour in zip(curves.items(), itertools.cycle(_COLOURS)):
        axes.plot(np.arange(1, len(risks) + 1) / len(risks), risks, colour, label=_label(name))
    axes.set(xlim=(0, 1), ylim=(0, None))
    _legend(figure, 2)
    return figure
