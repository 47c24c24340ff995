"""What the name of a JSON key says about its value. Other names leave it to the value itself."""

import functools
import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


IDENTIFIERS = _names(
    "account bic card code ean fax hash iban id isbn key mobile no nr number password path phone "
    "pin postcode ref reference serial sku ssn tel telephone token url uuid version vin zip"
)
"""Their digits are no quantity: "1.10" is not "1.1"."""
GROUPED_DIGITS = _names("account card fax iban isbn mobile phone ssn tel telephone")
"""Identifiers that people write with spaces or hyphens anywhere."""
NAMES = _names(
    "action address assignee attendee author bcc beneficiary buyer category cc channel city class "
    "client command company country currency customer destination email employer file filename "
    "from function intent kind label location merchant method name organization origin owner payee "
    "payer person priority recipient seller sender state status street supplier to tool type unit "
    "user username vendor"
)
"""A name, a place or one of a fixed set. Another wording is another thing."""
FREE_TEXTS = _names(
    "answer body comment content description detail keyword message note prompt q query question "
    "remark reply response search subject summary term text topic"
)
CODE = _names("code expression formula program python script snippet source sql")
SETS = _names(
    "allergy attendee author bcc category cc email entity feature field id ingredient keyword "
    "label language name participant people permission recipient role skill symptom tag to topic"
)
"""Lists of plain values whose order means nothing."""
SEQUENCES = _names(
    "best coordinate coord instruction itinerary leaderboard ordered path plan podium point "
    "polygon rank ranked ranking route sequence sorted standing step stop top vertice waypoint"
)
"""Lists whose order is part of the answer, even where the items are records."""
REASONING = _names(
    "begründung cot explanation justification rationale reasoning scratchpad thinking thought "
    "explicación explication raisonnement razonamiento 推理 思考 解释"
)
GROUNDS = _names("analysis calculation evidence reason solution step why work working 理由")
"""These are reasoning beside a verdict, and content anywhere else, like the steps of a recipe."""
ANSWERS = _names("answer antwort réponse respuesta 答案")
VERDICTS = ANSWERS | _names(
    "category choice class classification conclusion decision grade intent label output prediction "
    "rating result score sentiment verdict"
)


@functools.lru_cache(maxsize=4096)
def words_of(key: str) -> tuple[str, ...]:
    """The words of `lineItems` or `line_items`, in lower case."""
    return tuple(word.lower() for word in _WORD.findall(key))


def is_a(key: str, names: frozenset[str]) -> bool:
    """Whether the key's last word, which says what the value is, is one of `names`."""
    return any(_is_among(word, names) for word in words_of(key)[-1:])


def mentions(key: str, names: frozenset[str]) -> bool:
    """Whether any word of the key is one of `names`."""
    return any(_is_among(word, names) for word in words_of(key))


@functools.lru_cache(maxsize=4096)
def _is_among(word: str, names: frozenset[str]) -> bool:
    singulars = (re.sub("ies$", "y", word), re.sub("(?<=ss)es$|s$", "", word))
    return not names.isdisjoint((word, *singulars))
