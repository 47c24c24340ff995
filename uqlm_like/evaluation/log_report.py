"""What the evaluation of a log found, in words and in figures."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from uqlm_like.evaluation.certifying import Certified
from uqlm_like.evaluation.logs import Log
from uqlm_like.evaluation.methods import Cell, Method
from uqlm_like.evaluation.outcome import Evaluation
from uqlm_like.learn.risk_control import cuts_of, worth_judging
from uqlm_like.learn.thresholds import Certificate, rounded_down
from uqlm_like.row import Row

_RESAMPLES = 2000
_REASONS_SHOWN = 5


@dataclass(frozen=True)
class LogFindings:
    log: Log
    found: Sequence[Certified]
    """Best first."""
    delta: float

    @property
    def best(self) -> Certified:
        return self.found[0]

    @property
    def is_certified(self) -> bool:
        return self.best.certificate.threshold < math.inf

    @property
    def certificate(self) -> Certificate:
        """The promise after the choice among the candidates, which takes all of `delta`."""
        return self.best.certificate.replace(delta=self.delta, message=" ".join(self.conclusion()))

    @property
    def unscored(self) -> Counter[str]:
        rows = (row for row in self.best.result if math.isnan(row.confidence) and not row.declined)
        return Counter(row.error or "the log has no confidence for it" for row in rows)

    def passes(self, row: Row) -> bool:
        return self.best.certificate.accepts(row.confidence)

    def conclusion(self) -> list[str]:
        certificate, labels = self.best.certificate, self.log.labels
        promise = f"at most {_percent(certificate.max_error)} of the answers that pass are wrong"
        if not self.is_certified:
            return [f"These labels certify no threshold at which {promise}.", *self._outlook()]
        passed = [
            right for row, right in zip(self.best.result, labels, strict=True) if self.passes(row)
        ]
        return [
            f"Certified threshold: {_threshold(certificate)}, for {_in_words(self.best)}.",
            f"It passes {certificate.coverage:.0%} of the answers. With "
            f"{_percent(1 - self.delta)} confidence, {promise}.",
            f"In this log, {passed.count(False):,} of the {len(passed):,} that pass are wrong "
            f"({passed.count(False) / len(passed):.1%}), against "
            f"{labels.count(False) / len(labels):.1%} of all.",
        ]

    def _outlook(self) -> list[str]:
        if more := self.best.certificate.more_labels:
            return [
                f"It would take about {more:,} more labels. Add them to the log, and run the "
                "command again with --update."
            ]
        lowest = [
            (cut.wrong / cut.accepted, cut.accepted, each.candidate.name)
            for each in self.found
            if (cuts := cuts_of([row.confidence for row in each.result], self.log.labels))
            for cut in worth_judging(cuts)
        ]
        if not lowest:
            return ["No answer has a score."]
        rate, count, name = min(lowest, key=lambda each: (each[0], -each[1]))
        return [
            f"More labels are unlikely to help: even of the {count:,} answers that {name} trusts "
            f"most, {rate:.0%} are wrong. That takes a higher --max-error, or better evidence, "
            "such as documents or other models' answers."
        ]

    def summary(self) -> list[str]:
        """What was read, and all that weakens the conclusion."""
        labels, log = self.log.labels, self.log
        lines = [
            f"{len(labels):,} labelled answers: {labels.count(True):,} right and "
            f"{labels.count(False):,} wrong."
        ]
        if log.unlabelled:
            lines.append(
                f"{log.unlabelled:,} rows have no label. The promise is about answers like the "
                "labelled ones, so those should be a random part of the traffic."
            )
        if declined := sum(row.declined for row in self.best.result):
            lines.append(f"In {declined:,}, the model declined to answer. Those do not pass.")
        for heading, reasons in (("Left out", log.left_out), ("Not scored", self.unscored)):
            shown = reasons.most_common(_REASONS_SHOWN)
            lines += [f"{heading}, {count:,}: {why}." for why, count in shown]
            if rest := reasons.total() - sum(count for _, count in shown):
                lines.append(f"{heading}, {rest:,}: other reasons.")
        return lines

    def comparison(self, evaluation: Evaluation) -> list[list[str]]:
        """The headings, then a line for each candidate."""
        lines = [["Scored by", "AUROC", "Threshold", "Passes"]]
        for each in self.found:
            auroc, certificate = evaluation.table["auroc"][each.candidate.name], each.certificate
            lines.append(
                [
                    _in_words(each),
                    "-" if math.isnan(auroc) else f"{auroc:.3f}",
                    _threshold(certificate) if certificate.coverage else "none",
                    f"{certificate.coverage:.0%}",
                ]
            )
        return lines

    def evaluation(self, seed: int) -> Evaluation:
        """An answer without a score counts as 0 here, since a guard rejects it."""

        def method(each: Certified) -> Method:
            needs = each.uq.scoring.needs if each.uq else frozenset()
            scores = (0 if math.isnan(row.confidence) else row.confidence for row in each.result)
            return Method(each.candidate.name, [Cell(score, score, needs) for score in scores])

        # Costs are read from the rows, so they come from the candidate that collected the most.
        fullest = max(self.found, key=lambda each: len(each.uq.scoring.needs) if each.uq else 0)
        rows, methods = list(fullest.result), list(map(method, self.found))
        everything = range(len(rows))
        return Evaluation(
            rows, self.log.labels, methods, everything, {}, Counter(), _RESAMPLES, seed
        )


def _in_words(found: Certified) -> str:
    sampling, peers = found.certificate.sampling, len(found.uq.peer_names) if found.uq else 0
    counts = {"sample": sampling.num_responses if sampling else 0, "peer": peers}
    parts = [f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    name = found.candidate.name if found.uq else "the log's column 'confidence'"
    return f"{name} with {' and '.join(parts)}" if parts else name


def _threshold(certificate: Certificate) -> str:
    return rounded_down(certificate.threshold, 4).rstrip("0").removesuffix(".")


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"
