"""The probability of the tokens that carry an answer, which does not sink with its length."""

import math
from collections.abc import Sequence
from statistics import fmean

from uqlm_like.evidence import Evidence, Span
from uqlm_like.parts.asking import Question, read_question
from uqlm_like.parts.candidates import new_words
from uqlm_like.parts.labels import label_probabilities
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.statements import statements_in
from uqlm_like.parts.token_spans import SpanLogprobs, tokens_in_span
from uqlm_like.parts.wording import stems_of
from uqlm_like.scorers.field_tokens import weakest_field_probability

_MOST_TOKENS_OF_A_PHRASE = 16


def _sureness(logprobs: Sequence[float]) -> float:
    """The mean of three readings: the typical token, the weakest one, and all of them together."""
    return fmean(map(math.exp, (fmean(logprobs), min(logprobs), math.fsum(logprobs))))


def _new_spans(text: str, span: Span, question: Question) -> list[Span]:
    words = new_words(text[slice(*span)], question)
    return [(span[0] + word.start, span[0] + word.end) for word in words]


def _of_working(text: str, end: int, logprobs: SpanLogprobs, question: Question) -> float:
    """A result follows from its working, so the doubt shows where each figure first appears."""
    seen, spans = {value.amount for value in question.values}, []
    for value in question.values_in(text[:end]):
        if value.amount not in seen:
            seen.add(value.amount)
            spans.append((value.start, value.end))
    steps = [math.exp(math.fsum(own)) for span in spans if (own := logprobs.within(span))]
    return (fmean(steps) + min(steps)) / 2 if steps else math.exp(fmean(logprobs.all))


def probability_of_parts(evidence: Evidence) -> float:
    """How sure the model was of its final answer or label, or else of the words that it added."""
    if evidence.shape == "fields" and (weakest := weakest_field_probability(evidence)) is not None:
        return weakest
    answer, question = evidence.response, read_question(evidence.prompt)
    text, parts = answer.compared_text, answer.parts
    logprobs = SpanLogprobs(answer.text, evidence.tokens, text)
    if parts is None or parts.shape == "fields":
        return _sureness(logprobs.all)
    if parts.answer is None:
        spans = [new for span in statements_in(text) for new in _new_spans(text, span, question)]
        return math.exp(fmean(logprobs.within(*spans) or logprobs.all))
    own = logprobs.within(parts.answer)
    if not own:
        return math.exp(fmean(logprobs.all))
    if parts.shape == "label":
        return math.exp(math.fsum(own))
    # A short reply that does not restate the question is all answer.
    is_short = len(logprobs.all) <= _MOST_TOKENS_OF_A_PHRASE and len(sentences(text)) == 1
    if is_short and len(question.content_stems & stems_of(text)) < 2:
        return _sureness(logprobs.all)
    if len(own) > _MOST_TOKENS_OF_A_PHRASE:  # a sentence, whose product would sink with its length
        new = logprobs.within(*_new_spans(text, parts.answer, question)) or own
        return (math.exp(fmean(new)) + math.exp(min(new))) / 2
    if parts.is_worked and len(statements_in(text)) > 1:
        return min(_sureness(own), _of_working(text, parts.answer[0], logprobs, question))
    around = logprobs.within(
        parts.answer, *_new_spans(text, parts.statement or parts.answer, question)
    )
    # The rest of the sentence counts too, in case the wrong words were taken for the answer.
    return (2 * _sureness(own) + _sureness(around)) / 3


def probabilities_of_labels(evidence: Evidence, labels: Sequence[str]) -> dict[str, float]:
    """Each label's share of the samples or, without samples, its probability in the one reply."""
    answer = evidence.answer
    if not labels or answer is None or answer.parts is None:
        return {}
    if evidence.samples:
        given = [sample.parts and sample.parts.label for sample in evidence.samples]
        return {label: given.count(label) / len(given) for label in labels}
    if answer.tokens is None:
        return {}
    tokens, offset = answer.tokens, answer.text.rfind(answer.compared_text)
    if answer.parts.answer and offset >= 0:
        start, end = answer.parts.answer
        tokens = tokens_in_span(answer, offset + start, offset + end) or tokens
    return label_probabilities(tokens, answer.parts.label, labels, read_question(evidence.prompt))
