"""Results that are formulas: finding one in a sentence, and telling when two are equal."""

import ast
import math
import operator
import re
from collections.abc import Callable

from uqlm_like.evidence import Span

_SYMBOL = (
    r"(?:\\[a-zA-Z]+|sqrt|sin|cos|tan|log|ln|pi|(?<![A-Za-z])[a-z]{1,2}(?<!of|to|in|or|is|by|at|on)"
    r"(?![a-z])|[-+*/^(){}<>\d.,: \u03c0\u221a\u2212\u2264\u2265\u00b2\u00b3])"
)
_ENDING = re.compile(
    rf"(?:^|(?<![<>])=|\b(?:is|get|gives|to|as|ist|[Ss]o|Therefore|Thus|Hence)\b[,:]?|[是为得])"
    rf"[ $*]*(?:\\[(\[] ?)?(?P<formula>(?>{_SYMBOL}){{3,80}}?)(?: ?\\[)\]])?[ $*]*\Z"
)
# A sum of plain numbers is a step of the working, and "5 km/h" is a value.
_IS_SYMBOLIC = re.compile(
    r"(?:\b|\d)[a-z](?:\^|[\u00b2\u00b3]| ?[-+\u2212<>\u2264\u2265] ?=? ?-?[\da-z])"
    r"|\d ?[-+\u2212] ?\d*[a-z]\b|\d(?:\u03c0|\u221a|\\sqrt|\\pi)|^\d+ ?: ?\d$"
)
_UNIT_SQUARED = re.compile(r"[\d.,]+ (?:[ck]?m|ft|m/s)(?:\^\d|[\u00b2\u00b3])")
_SPELLINGS = str.maketrans({"^": "**", "\u00b2": "**2", "\u00b3": "**3", "\u2212": "-", " ": ""})
_ALGEBRA = re.compile(r"(?=.*[a-z])(?!.*(?:[a-z]{3}|[a-z]\d|[fgh]\())[-+*/().\da-z]{2,80}")
_IMPLIED_PRODUCT = re.compile(r"(?<=[\da-z)])(?=[a-z(])")
_OPERATIONS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}


def formula_ending(sentence: str) -> Span | None:
    """The formula, inequality or ratio that ends a sentence. No number in it is the result."""
    ending = _ENDING.search(sentence, max(0, len(sentence) - 100))
    if not ending or _UNIT_SQUARED.fullmatch(ending["formula"]):
        return None
    return ending.span("formula") if _IS_SYMBOLIC.search(ending["formula"]) else None


def _value(node: ast.expr, point: float) -> float:
    """The value of a formula where each letter stands for a number of its own."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=letter):
            return point * math.log(ord(letter) - 95)
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand, point)
        case ast.BinOp() if type(node.op) in _OPERATIONS:
            return _OPERATIONS[type(node.op)](_value(node.left, point), _value(node.right, point))
    raise ValueError("not a formula")


def are_reordered(first: str, second: str) -> bool:
    """Whether two formulas differ only in notation or order, as `2x + 10` and `10 + 2*x` do.

    Equal values are not enough, since to factor or expand a formula may be the task.
    """
    texts = [text.translate(_SPELLINGS) for text in (first, second)]
    symbols = [sorted(filter(str.isalnum, text)) for text in texts]
    if symbols[0] != symbols[1] or not all(map(_ALGEBRA.fullmatch, texts)):
        return False
    if not all(_IS_SYMBOLIC.search(text) for text in (first, second)):
        return False
    try:
        one, other = (ast.parse(_IMPLIED_PRODUCT.sub("*", t), mode="eval").body for t in texts)
        return all(math.isclose(_value(one, at), _value(other, at)) for at in (0.37, 1.13))
    except (SyntaxError, ValueError, ArithmeticError):
        return False
