"""Finding a result that is more than one number: a formula, an inequality or a mixed measure."""

import re

from uqlm_like.evidence import Span

_SYMBOL = (
    r"(?:\\[a-zA-Z]+|sqrt|sin|cos|tan|log|ln|pi|(?<![A-Za-z])[a-z]{1,2}(?<!of|to|in|or|is|by|at|on)"
    r"(?![a-z])|[-+*/^(){}<>\d.,: \u03c0\u221a\u2212\u2264\u2265\u00b2\u00b3])"
)
_ENDING = re.compile(
    rf"(?:(?<![<>])=|\b(?:is|get|gives|to|ist|[Ss]o|Therefore|Thus|Hence)\b[,:]?|[是为得])"
    rf"[ $*]*(?:\\[(\[] ?)?(?P<formula>(?>{_SYMBOL}){{3,80}}?)(?: ?\\[)\]])?[ $*]*\Z"
)
# A sum of plain numbers is a step of the working, and "5 km/h" is a value.
_IS_SYMBOLIC = re.compile(
    r"(?:\b|\d)[a-z](?:\^|[\u00b2\u00b3]| ?[-+\u2212<>\u2264\u2265] ?=? ?-?[\da-z])"
    r"|\d ?[-+\u2212] ?\d*[a-z]\b|\d(?:\u03c0|\u221a|\\sqrt|\\pi)|^\d+ ?: ?\d$"
)
_MIXED_MEASURE = re.compile(
    r"\b\d+ (?:hours?|minutes?|years?|feet|foot|pounds?|dollars?),? (?:and )?\d+ "
    r"(?:minutes?|seconds?|months?|inch(?:es)?|ounces?|cents?)\b(?![^.]*\d)"
)
_UNIT_SQUARED = re.compile(r"[\d.,]+ (?:[ck]?m|ft|m/s)(?:\^\d|[\u00b2\u00b3])")


def compound_result(sentence: str) -> Span | None:
    """The formula or mixed measure with which a sentence ends. No number in it is the result."""
    if measure := _MIXED_MEASURE.search(sentence):
        return measure.span()
    ending = _ENDING.search(sentence, max(0, len(sentence) - 100))
    if not ending or _UNIT_SQUARED.fullmatch(ending["formula"]):
        return None
    return ending.span("formula") if _IS_SYMBOLIC.search(ending["formula"]) else None
