"""What a job came to."""

import math
from array import array
from collections import Counter

import numpy as np

from uqlm_like.batch.field_columns import FieldCounts
from uqlm_like.batch.peer_columns import PeerCounts
from uqlm_like.evidence import Usage
from uqlm_like.row import Row

_REASONS_KEPT, _REASONS_SHOWN, _REASON_WIDTH = 100, 5, 200
_BANDS, _BAR_WIDTH = 5, 30


class Summary:
    """Counts rows as they come, in any order."""

    def __init__(self, earlier_requests: int, threshold: float | None) -> None:
        self.rows = self.failed = 0
        self.usage = Usage()
        self.has_failed_requests = False
        self.fields, self._peers = FieldCounts(), PeerCounts()
        self._earlier_requests, self._threshold = earlier_requests, threshold
        self._confidences = array("d")
        self._reasons = Counter[str]()
        self._first_with: dict[str, int] = {}
        self._remarks = Counter[str]()

    def add(self, row: Row) -> None:
        self.rows += 1
        self.usage += row.evidence.usage
        self.fields.add(row)
        self._peers.add(row)
        peers = (row.evidence.peers or {}).values()
        self.has_failed_requests |= any(peer.key and peer.reply is None for peer in peers)
        self.has_failed_requests |= bool(row.evidence.model and row.evidence.failures)
        if not math.isnan(row.confidence):
            self._confidences.append(row.confidence)
        is_short = bool(row.evidence.samples_lost) and not math.isnan(row.confidence)
        if row.error and not is_short:
            self.failed += 1
            reason = "".join(filter(str.isprintable, row.error[:_REASON_WIDTH]))
            if reason in self._reasons or len(self._reasons) < _REASONS_KEPT:
                self._reasons[reason] += 1
                self._first_with[reason] = min(row.index, self._first_with.get(reason, row.index))
        self._remarks["with an answer cut off by the token limit"] += row.truncated
        self._remarks["with an answer that is not greedy"] += row.greedy is False
        self._remarks["scored on fewer samples, as requests failed"] += is_short

    def __str__(self) -> str:
        requests, new = self.usage.requests, self.usage.requests - self._earlier_requests
        scored = self.rows - self.failed
        lines = [f"Rows:       {self.rows:,} ({scored:,} scored, {self.failed:,} failed)"]
        lines += [f"            {n:,} {remark}" for remark, n in self._remarks.items() if n]
        lines += [
            f"Requests:   {requests:,}" + f" ({new:,} in this run)" * (new != requests),
            f"Tokens:     {self.usage.input_tokens:,} in, {self.usage.output_tokens:,} out",
            *self._spread(),
            *self._peers.lines(),
            *self.fields.lines(),
        ]
        if self.failed:
            lines.append("Errors:")
            shown = self._reasons.most_common(_REASONS_SHOWN)
            lines += [
                f"{n:>10,}  {why} (first at row {self._first_with[why] + 1:,})" for why, n in shown
            ]
            if others := self.failed - sum(n for _, n in shown):
                lines.append(f"{others:>10,}  others; see the error column")
        return "\n".join(lines)

    def _spread(self) -> list[str]:
        values = np.asarray(self._confidences)
        if not values.size:
            return ["Confidence: none"]
        low, median, high = np.quantile(values, [0, 0.5, 1])
        spread = f"min {low:.2f}, median {median:.2f}, max {high:.2f}"
        lines = [f"Confidence: mean {values.mean():.2f}, {spread}"]
        counts, edges = np.histogram(values, np.arange(_BANDS + 1) / _BANDS)
        for band, count in enumerate(counts):
            bar = "#" * math.ceil(_BAR_WIDTH * count / values.size)
            lines.append(f"  {edges[band]:.1f}-{edges[band + 1]:.1f} {count:>9,} {bar}".rstrip())
        if self._threshold is not None:
            accepted = int((values >= self._threshold).sum())
            lines.append(f"Accepted:   {accepted:,} at the threshold {self._threshold:.4g}")
        return lines
