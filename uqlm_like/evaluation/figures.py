"""The figures of a comparison, and their plots."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from uqlm_like.errors import unknown_name
from uqlm_like.evaluation import metrics, plots
from uqlm_like.evaluation.advice import FEWEST_OF_A_CLASS, Advisor
from uqlm_like.evaluation.bootstrap import Bootstrap, Interval
from uqlm_like.evaluation.costs import cost_of
from uqlm_like.evaluation.methods import Method
from uqlm_like.evaluation.peer_advice import advice_on_peers
from uqlm_like.learn.fitting import prompt_groups
from uqlm_like.row import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DECLINED = "the model declined to answer"
_POORLY_CALIBRATED = 0.1
_CURVES_SHOWN = 4


class Figures:
    """Every figure is over the same rows: those that all methods scored."""

    def __init__(
        self,
        rows: Sequence[Row],
        right: Sequence[bool],
        methods: Sequence[Method],
        shared: Sequence[int],
        skipped: dict[str, str],
        left_out: Counter[str],
        resamples: int,
        seed: int,
    ) -> None:
        self.rows = [rows[index] for index in shared]
        """The rows that were compared."""
        self.correct = np.array([right[index] for index in shared])
        self.skipped = skipped
        """Why each method that is not in the table is not."""
        self.left_out = dict(left_out.most_common())
        """How many rows were not compared, by reason."""
        self.declined = left_out[DECLINED]
        """How many of those the model declined. Their confidence is 0 by any method."""
        self.selected = {m.name: dict(m.selected.most_common()) for m in methods if m.is_fitted}
        """For each fitted method, how many of the five fits selected each feature."""

        cells = {m.name: [m.cells[index] for index in shared] for m in methods}
        index = pd.Index([row.index for row in self.rows], name="row")
        self.scores = pd.DataFrame({n: [c.raw for c in cells[n]] for n in cells}, index)
        """The raw scores. A fitted method's come from fits that did not see the row."""
        self._signs = {m.name: 1 if m.higher_is_surer else -1 for m in methods}
        self._surer = {n: self.scores[n].to_numpy(float) * self._signs[n] for n in cells}
        self._unit = {n: np.array([cell.confidence for cell in cells[n]]) for n in cells}
        evidence = [row.evidence for row in self.rows]
        self.costs = {
            name: cost_of([(row, c.needs) for row, c in zip(evidence, cells[name], strict=True)])
            for name in cells
        }
        self._bootstrap = Bootstrap.of(
            self._surer, self.correct, prompt_groups(evidence), resamples, seed
        )
        table = pd.DataFrame(map(self._figures, methods), pd.Index(list(cells), name="method"))
        self.table = table.sort_values("auroc", ascending=False, kind="stable")
        """One row a method, best first."""
        self.methods: list[str] = list(self.table.index)
        self.recommended, self.advice = self._advise()
        """The method that is worth its cost, or None; and the reasons, as sentences."""
        if min(self.correct.sum(), (~self.correct).sum()) >= FEWEST_OF_A_CLASS:
            self.advice += advice_on_peers(evidence, self.correct, resamples, seed)

    def _figures(self, method: Method) -> dict[str, object]:
        tiers, unit = self._levels(method.name), self._unit[method.name]
        auroc = self._bootstrap.interval(method.name)
        return {
            "auroc": auroc.value,
            "auroc_low": auroc.low,
            "auroc_high": auroc.high,
            "auprc": metrics.auprc(tiers),
            "aurc": float(metrics.risks(tiers).mean()),
            "brier": metrics.brier(unit, self.correct),
            "calibration_error": metrics.calibration_error(metrics.reliability(unit, self.correct)),
            **self.costs[method.name]._asdict(),
            "fitted": method.is_fitted,
            "higher_is_surer": method.higher_is_surer,
            "unscored": len(method.cells) - len(method.scored),
        }

    def _advise(self) -> tuple[str | None, list[str]]:
        # Asking a question again adds little to what is known.
        groups = np.array(prompt_groups([row.evidence for row in self.rows]))
        right, wrong = (len(set(groups[side])) for side in (self.correct, ~self.correct))
        advisor = Advisor(self._bootstrap, self.costs, self.selected)
        pick, advice = advisor.advise(right, wrong)
        if pick is None:
            return None, advice
        curve = self.risk_coverage(pick)
        coverage, risk = curve["coverage"].to_numpy(), curve["risk"].to_numpy()
        if len(curve) > 1:
            half = np.abs(coverage[:-1] - 0.5).argmin()
            advice.append(
                f"Of the {coverage[half]:.0%} of answers that {advisor.called(pick)} is surest of, "
                f"{risk[half]:.0%} are wrong, against {risk[-1]:.0%} of all answers."
            )
        error = self.table["calibration_error"][pick]
        if pick not in self.selected and error > _POORLY_CALIBRATED:
            advice.append(
                f"Do not read its confidence as a probability: it is off by {error:.2f} on "
                "average. Fitting an EnsembleUQ to your labels makes it one."
            )
        return pick, advice

    def _known(self, method: str) -> str:
        if method not in self._surer:
            raise unknown_name("method", method, self._surer)
        return method

    def _levels(self, method: str) -> metrics.Levels:
        return metrics.levels(self._surer[self._known(method)], self.correct)

    def compare(self, method: str, other: str) -> Interval:
        """The AUROC of `method` less that of `other`, with a paired 95% interval."""
        return self._bootstrap.interval(self._known(method), over=self._known(other))

    @property
    def correlations(self) -> pd.DataFrame:
        """Spearman's, with every score turned so that higher is surer."""
        values = metrics.spearman(np.column_stack([self._surer[name] for name in self.methods]))
        return pd.DataFrame(values, self.methods, self.methods)

    def risk_coverage(self, method: str) -> pd.DataFrame:
        """For each raw score as a threshold: the share of rows as sure or surer, and its errors.

        The best threshold here is flattered by these rows; `certify_threshold` allows for that.
        """
        tiers = self._levels(method)
        kept = np.cumsum(tiers.right + tiers.wrong)
        return pd.DataFrame(
            {
                "threshold": tiers.scores * self._signs[method],
                "coverage": kept / kept[-1],
                "risk": np.cumsum(tiers.wrong) / kept,
            }
        )

    def reliability(self, method: str) -> pd.DataFrame:
        """Accuracy in each tenth of the score as mapped to [0, 1]. Empty if it has no such map."""
        bins = metrics.reliability(self._unit[self._known(method)], self.correct)
        return pd.DataFrame(bins._asdict())

    def surest_mistakes(self, method: str, count: int = 10) -> list[tuple[Row, float]]:
        """The wrong answers that a method trusted most, each with its raw score."""
        order = np.argsort(-self._surer[self._known(method)], kind="stable")
        scores = self.scores[method].tolist()
        return [(self.rows[i], scores[i]) for i in order[~self.correct[order]][:count]]

    def plot_auroc(self) -> Figure:
        return plots.auroc(self.table, self.recommended)

    def plot_cost(self) -> Figure:
        return plots.cost(self.table, self.costs, self.recommended)

    def plot_correlations(self) -> Figure:
        return plots.correlations(self.correlations)

    def plot_reliability(self, methods: Iterable[str] | None = None) -> Figure:
        """By default of the recommended method and the best others."""
        return plots.reliability({name: self.reliability(name) for name in self._few(methods)})

    def plot_risk_coverage(self, methods: Iterable[str] | None = None) -> Figure:
        """By default of the recommended method and the best others."""
        curves = {name: metrics.risks(self._levels(name)) for name in self._few(methods)}
        return plots.risk_coverage(curves, 1 - float(self.correct.mean()))

    def _few(self, methods: Iterable[str] | None) -> list[str]:
        if methods is not None:
            return [methods] if isinstance(methods, str) else list(methods)
        # The best of each kind first, as the best few overall tend to be near copies.
        kinds = self.table.groupby(["fitted", self.table["generations"] > 1]).head(1).index
        names = filter(None, [self.recommended, *kinds, *self.methods])
        return list(dict.fromkeys(names))[:_CURVES_SHOWN]
