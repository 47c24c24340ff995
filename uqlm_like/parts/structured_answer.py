"""Whether the JSON or code in a reply is its answer, or only a quotation, working or an example."""

import re

from uqlm_like.evidence import Generation
from uqlm_like.parts.asking import read_question
from uqlm_like.parts.marks import enclosed_answer, labelled_answer
from uqlm_like.parts.statements import statements_in
from uqlm_like.parts.structure import Structure, is_structured, overlaps, readable_structure

_ASKS_WHY = re.compile(
    r"\b(?:explain|describe|compare|why|what (?:is|are|does)|how (?:does|do(?! (?:i|you|we)\b))"
    r"|differences? between|tell me about)\b",
    re.IGNORECASE,
)
_ASKS_FOR_CODE = re.compile(
    r"\b(?:write|implement|fix|rewrite|refactor|convert|generate|extract|return|output|respond"
    r"|give me|show me|how (?:to|do i|can i)|query|json|(?:python|a) (?:function|script|code))\b"
    r"|```",
    re.IGNORECASE,
)
_ENDS_WITH_TAGGED_ANSWER = re.compile(r"\n<answer>[^<]+</answer>[\s`]*\Z")
_FENCE = re.compile(r"```\w*")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LEAST_PROSE_OF_AN_EXPLANATION = 600


def has_fields(reply: Generation, prompt: str) -> bool:
    """Whether a response is to be scored by its JSON, tool calls or code, whole or broken."""
    if not is_structured(reply):
        return False
    if reply.structured or reply.is_tool_call:
        return True
    text = reply.compared_text
    if (structure := readable_structure(reply)) is None:
        start, end = text.find("{"), text.rfind("}") + 1
        is_amid_prose = 0 <= start < end and statements_in(text[:start] + text[end:])
        return not (is_amid_prose and _is_in(text[start:end], prompt))
    return not (
        _has_answer_beside(structure)
        or _is_quoted(structure, prompt)
        or _is_working(structure, prompt)
        or _is_an_example(structure, prompt)
    )


def _has_answer_beside(structure: Structure) -> bool:
    """Whether the prose marks an answer of its own, as in "The answer is 42"."""
    text = structure.text
    # A model may forget to close its fence before it gives the answer.
    is_program = structure.blocks and structure.blocks[-1].language not in ("html", "xml")
    if is_program and _ENDS_WITH_TAGGED_ANSWER.search(text[-200:]):
        return True
    marked = enclosed_answer(text) or labelled_answer(text)
    if marked and text[marked[0] - 2 : marked[0]] == "[[" and "," not in text[slice(*marked)]:
        return bool(statements_in(text[: marked[0] - 2]))  # a marker, as in [[42]], and no list
    if marked is None or overlaps(*marked, structure.spans):
        return False
    # JSON often restates the result of the reasoning before it.
    return structure.kind == "code" or marked[0] >= structure.spans[-1][1]


def _is_in(part: str, prompt: str) -> bool:
    return "".join(_FENCE.sub("", part).split()) in "".join(prompt.split())


def _is_quoted(structure: Structure, prompt: str) -> bool:
    """Whether the reply repeats the prompt's code or JSON in order to say something about it."""
    text, (start, _), (_, end) = structure.text, structure.spans[0], structure.spans[-1]
    if not all(_is_in(text[slice(*span)], prompt) for span in structure.spans):
        return False
    # A prompt may show the replies that are allowed, such as {"spam": true}.
    if structure.kind == "json" and not re.match(r"`*[ ,]+\w", text[end:]):
        return False
    return bool(statements_in(_FENCE.sub("", f"{text[:start]} {text[end:]}")))


def _is_working(structure: Structure, prompt: str) -> bool:
    """Whether a figure was asked for, and the prose after some Python gives one of its own."""
    if structure.kind != "code" or any(block.language != "python" for block in structure.blocks):
        return False
    end = structure.spans[-1][1]
    figures = set(_NUMBER.findall(structure.text[end:]))
    if figures.issubset(_NUMBER.findall(structure.text[:end])) or _ASKS_FOR_CODE.search(prompt):
        return False
    question = read_question(prompt)
    return question.wanted == "number" or question.is_a_problem


def _is_an_example(structure: Structure, prompt: str) -> bool:
    """Whether the code or JSON is a small part of the explanation that the prompt asked for."""
    size = sum(end - start for start, end in structure.spans)
    if len(structure.text) - size < max(_LEAST_PROSE_OF_AN_EXPLANATION, 2 * size):
        return False
    if structure.kind == "json" and not structure.text[structure.spans[-1][1] :].strip("` \n"):
        return False  # the prose is reasoning, and this is its result
    return bool(_ASKS_WHY.search(prompt)) and not _ASKS_FOR_CODE.search(prompt)
