"""Choosing the confidence from which an answer is accepted."""

from uqlm_like.evidence import Record


class Certificate(Record):
    """A threshold, and the promise that it carries."""

    threshold: float
    """Accept an answer when its confidence is at least this. Infinite if none is certified."""
    coverage: float
    """The share of the labelled answers that it accepts."""
    max_error: float
    delta: float
    message: str

    def accepts(self, confidence: float) -> bool:
        return confidence >= self.threshold
