"""The sentences of an answer that assert something, and their main clauses."""

import re
from collections.abc import Sequence

from uqlm_like.evidence import Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.candidates import new_words
from uqlm_like.parts.declining import declining_opening, is_excuse, refers_elsewhere
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.options import Mention
from uqlm_like.parts.pleasantries import pleasant_opening
from uqlm_like.parts.sentences import sentences

CONCLUDES = re.compile(
    r"\W*(?:therefore|thus|hence|so\b(?! far)|in (?:conclusion|total)|this (?:means|gives|leaves)"
    r"|that (?:means|makes|leaves)|altogether|also(?= (?:ist|sind|hat|beträgt))|somit|daher"
    r"|folglich|donc|por lo tanto|因此|所以|综上|故(?!事|宫|乡))",
    re.IGNORECASE,
)
_CONTRAST = re.compile(
    r",? (?:but|although|though|whereas|while|rather than|instead of|unlike|and not|aber|obwohl)\b"
    r"|, (?:not|nicht)\b| \(not\b|;(?!\w)|，(?:而不是|不是|但)"
)
_CORRECTION = re.compile(r"\b(?:but(?: rather)?|sondern) |而是|[,;] (?=it(?:'s| is| was) )")
_COMMON_BELIEF = re.compile(
    r"(?:Although|Though|While|Unlike|Despite|Contrary to|Obwohl) [^,]+, "
    r"|(?:It|This) (?:could|might|may) [^,]+, but "
    r"|(?:Many|Most|Some|People|You m\w+|It(?:'s| is) (?:often|commonly)|Viele)\b[^,]{0,30}"
    r"\b(?:think|thought|say|believe|assume|guess|denken|glauben)[^,]+, (?:but|aber) "
)
_INFERENCE = re.compile(r".*, (?:so|therefore|thus|hence|which means(?: that)?) ")
_DENIED = re.compile(r"\b(?:not|rather than|instead of|nicht)\b[^,.;\n]{0,40}|不是\w{1,8}")
_DENIAL = re.compile(
    rf"{NEGATION.pattern}|\bN(?:ot|OT|either)\b|\b(?:non-|[Nn]o )$|不$"
    r"|\b(?:rather than|instead of|far from|hardly|anything but)"
)
# "I do not think that it is safe" denies all the rest of its clause.
_DOUBT = re.compile(
    r"(?:not|n['\u2019]t) (?:\w+ly )?(?:think|believe|say|call|consider|classify)\b"
)
_DISMISSAL = re.compile(
    r"[*\"]*(?:\? No\b|: (?i:no|false)(?![ \w])| is (?:wrong|incorrect)"
    r"| (?:is|does)(?: not|n't) (?:apply|fit|right|correct|it\b))"
)
_CLAUSE_END = re.compile(r"[,.;:] |\bbut\b")
_REACH_OF_A_DENIAL = 25
_WRAPPERS = {"**": "**", '"': '"', "\u201c": "\u201d", "`": "`", "$": "$", "\\(": "\\)", "*": "*"}
_WRAPPERS["__"] = "__"


def statements_in(text: str) -> list[Span]:
    """The sentences that assert something, each without an opening that does not."""
    found, has_declined = [], False
    for sentence in sentences(text):
        said = text[sentence.start : sentence.end]
        declined = declining_opening(said)
        has_declined |= declined > 0
        is_a_mark = sentence.context and not any(map(str.isalnum, said))  # a tick after a lead-in
        rest = said if is_a_mark else said[declined or pleasant_opening(said) :]
        if rest and not (has_declined and refers_elsewhere(rest)):
            found.append((sentence.end - len(rest), sentence.end))
    is_excused = has_declined and all(is_excuse(text[slice(*span)]) for span in found)
    return [] if is_excused else found


def declines(text: str) -> bool:
    """Whether some sentence says that the model does not know or will not answer."""
    return any(declining_opening(sentence.text) for sentence in sentences(text))


def trimmed(text: str, span: Span) -> Span:
    """The span without spaces, a final stop, and the quotes or bold marks around it."""
    start, end = span
    for _layer in range(3):
        inner = text[start:end].lstrip()
        start = end - len(inner)
        inner = inner.rstrip().rstrip(".,。，")
        if inner[:1].isalnum() and inner[-1].isalnum():
            return start, start + len(inner)
        if inner.count("**") == 1:
            start += 2 * inner.startswith("**")
            inner = inner.removeprefix("**").removesuffix("**")
        for left, right in _WRAPPERS.items():
            body = inner[len(left) : -len(right)]
            if inner == f"{left}{body}{right}" and body.strip() and right not in body:
                start, inner = start + len(left), body
        end = start + len(inner)
    return (start, end) if start < end else span


def main_clause(text: str, span: Span, question: Question) -> Span:
    """Of "It is Lima, not Quito" and "It is not Quito but Lima", the part that names Lima."""
    start, end = span
    if concession := _COMMON_BELIEF.match(text, start, end):
        start = concession.end()
    if question.wanted == "yes_or_no" and (reasons := _INFERENCE.match(text, start, end)):
        start = reasons.end()
    turn = _CORRECTION.search(text, start, end)
    if turn and NEGATION.search(text, start, turn.start()):
        start = turn.end()
    for contrast in _CONTRAST.finditer(text, start, end):
        if new_words(text[start : contrast.start()], question):
            return start, contrast.start()
    return (start, end) if start < end else span


def without_denials(text: str) -> str:
    """The text without what it only names to deny, as in "Lima, not Quito"."""
    return _DENIED.sub("", text)


def affirmed(said: str, named: Sequence[Mention]) -> list[Mention]:
    """The mentions that are neither denied just before nor dismissed just after."""
    kept, previous_end = [], 0
    for mention in named:
        is_dismissed = _DISMISSAL.match(said, mention.end)
        clause = _CLAUSE_END.split(said[max(previous_end, mention.start - 80) : mention.start])[-1]
        if not (
            is_dismissed or _DOUBT.search(clause) or _DENIAL.search(clause[-_REACH_OF_A_DENIAL:])
        ):
            kept.append(mention)
        previous_end = mention.end
    return kept
