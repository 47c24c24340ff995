"""The probability of each field's own tokens, without the keys and the punctuation around it."""

import math
from statistics import fmean

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Generation
from uqlm_like.parts.field_values import is_free_text
from uqlm_like.parts.fields import AnswerFields, last_key
from uqlm_like.parts.token_spans import SpanLogprobs


def field_probabilities(answer: Generation, fields: AnswerFields) -> dict[str, float]:
    """By path. It is empty without tokens, or where a postprocessor rewrote the answer.

    An exact value has the probability of all its tokens together. Free text and code can be put
    in many ways, so they have that of their typical token.
    """
    structure = fields.structure
    if answer.tokens is None:
        return {}
    logprobs = SpanLogprobs(answer.text, answer.tokens, structure.text)
    found = {}
    for path, (node, _) in fields.by_path.items():
        is_code, (start, end) = structure.kind == "code", node.span
        own = logprobs.within(*structure.spans) if is_code else logprobs.within((start, end))
        # An empty string has no token of its own. The model chose it by closing the quotes.
        if own := own or logprobs.within((start, end + 1)):
            is_wording = is_code or is_free_text(last_key(path), node.value)
            found[fields.name(path)] = math.exp(fmean(own) if is_wording else math.fsum(own))
    return found


def weakest_field_probability(evidence: Evidence) -> float | None:
    """The least probability of a field that counts. None if the tokens cannot be told apart."""
    if (fields := AnswerFields.of(evidence.response)) is None:
        raise Unscorable("the answer has no fields")
    fields.check_wanted()
    probabilities = field_probabilities(evidence.response, fields)
    counted = [fields.name(path) for path, field in fields.by_path.items() if field.counts]
    return min((probabilities[path] for path in counted if path in probabilities), default=None)
