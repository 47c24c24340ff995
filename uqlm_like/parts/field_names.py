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
    "address assignee attendee author bcc beneficiary buyer category cc channel city class client "
    "command company contact country currency customer destination email employer file filename "
    "from function intent kind label location merchant method name organization origin owner payee "
    "payer person priority recipient seller sender state status street supplier to tool type "
    "unit user username vendor"
)
"""A name, a place or one of a fixed set. Another wording is another thing."""
PROSE = _names(
    "answer body comment content description detail explanation justification message note reason "
    "remark reply response subject summary text"
)
"""Texts that are written for a person to read."""
FREE_TEXTS = PROSE | _names("keyword prompt q query question search term topic")
LOOK_UPS = _names("browse find lookup retrieve retriever search wikipedia")
"""Words in the names of tools that only read."""
CHANGES = _names(
    "add and archive book buy cancel create delete edit insert move pay remove rename replace "
    "send set share update write"
)
"""Words that say that a tool does more than read, as in `find_and_replace`."""
SYSTEM_TOOLS = _names("bash command edit editor exec execute file patch replace shell terminal")
CONTENTS = _names("body content data input query text")
"""One of the `SYSTEM_TOOLS` writes or runs these as they are."""
VERBATIM = _names(
    "arg argument branch cmd command condition diff dir directory file filename filter folder new "
    "old patch pattern regex replacement secret selector str string target username where"
)
"""Arguments in which every character matters."""
CASELESS = FREE_TEXTS | _names("address city country currency destination location origin state")
"""Arguments whose case means nothing to a tool, unlike that of a bucket's name."""
QUANTITIES = _names(
    "amount answer balance cost discount fee height lat latitude length lng lon longitude "
    "percent percentage price qty quantity rate rating result salary score subtotal sum tax "
    "temperature total value vat weight width"
)
"""A string of digits under any other key may be a label, as section "3.10" is."""
CODE = _names("code expression formula program python script snippet source sql")
SQL = _names("query sql statement")
SETS = _names(
    "allergen allergy amenity attendee author bcc benefit category cc city color colour company "
    "con condition country diagnose drug email entity fact feature field finding genre highlight "
    "hobby id ingredient interest issue item keyword label language location medication member "
    "name organization participant party people permission person place pro product recipient "
    "requirement risk role skill symptom tag takeaway technology to topic"
)
"""Lists of plain values whose order means nothing."""
SEQUENCES = _names(
    "best coordinate coord instruction itinerary leaderboard ordered path plan podium point "
    "polygon rank ranked ranking route sequence sorted standing step stop top vertice waypoint"
)
"""Lists whose order is part of the answer, even where the items are records."""
TURNS = _names("by command edit message move operation pipeline sort transcript turn")
"""These are sequences too, as a key's last word: `order_by`, but not `sales_by_region`."""
THINKING = _names(
    "cot raisonnement rationale razonamiento reasoning scratchpad thinking thought 思考 推理"
)
REASONING = THINKING | _names("begründung explanation explicación explication 解释")
GROUNDS = _names("analysis evidence justification reason why 理由")
"""These are reasoning beside a verdict, and content in a record, like the reason for a visit."""
WORKING = _names("calculation solution step work working")
"""These are reasoning beside a result, and content anywhere else, like the steps of a recipe."""
BACKGROUND = _names(
    "concept error id input language ok prompt query question status subject success term title "
    "topic word"
)
"""What was asked, and how the request went. Beside only these, an explanation is the answer."""
ANSWERS = _names("answer antwort réponse respuesta 答案")
RESULTS = ANSWERS | _names("output result")
VERDICTS = RESULTS | _names(
    "category choice class classification conclusion decision grade intent label prediction rating "
    "score sentiment verdict"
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
