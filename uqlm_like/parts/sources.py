"""Finding the sources in a prompt: the system message, pasted context and tool results.

What the user asks or supposes is no source, and neither is what the assistant said before.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from uqlm_like.evidence import Source
from uqlm_like.parts.instructions import information_in
from uqlm_like.parts.pleasantries import is_pleasantry
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.templates import (
    ASKS,
    CONTEXT,
    LONGEST_QUESTION,
    context_and_request,
    marks_context,
    opens_with_context,
    without_labelled_questions,
    without_printed_turns,
)

# A chain may write the whole conversation into one message.
_SPEAKER = re.compile(r"^(System|Human|User|AI|Assistant|Tool): ?", re.MULTILINE)
_ORDERS = re.compile(
    r"\W*(?:please|kindly|tell|say|confirm|explain|summari[sz]e|describe|answer|write|list|give"
    r"|assume|suppose|pretend|imagine"
    r"|(?:what|who|when|where|why|how|which) (?:is|are|do|does|did))\b",
    re.IGNORECASE,
)
_ASKS_TO_CONFIRM = re.compile(
    r"\W*(?:(?:is(?:n't)? (?:that|this|it) )?(?:right|correct|true|so)"
    r"|(?:(?:can|could) you |please )?"
    r"confirm(?: (?:that|this|it))?|am i (?:right|correct)|yes|no|isn't it|stimmt das|oder)\W*$",
    re.IGNORECASE,
)
_HEARSAY = re.compile(
    r"\bI(?:'ve| have| was|'m| am)? (?:heard|think|thought|believe|assume|guess|read|told|know|saw"
    r"|(?:pretty |quite )?sure)\b|\b(?:told me|(?:[Mm]y|[Yy]our) \w+ (?:says|said|thinks|claims)"
    r"|[Yy]ou (?:said|promised)|[Aa]ccording to your?)\b"
)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me|[Ii]ch|[Mm]eine?)\b")
_ROLES = {"system": "system", "developer": "system", "human": "user", "user": "user"}
_ROLES |= {"tool": "tool", "function": "tool"}
_TEXT_KEYS = ("title", "text", "content", "source", "data")


def sources_in(messages: Sequence[Mapping[str, Any]]) -> list[Source]:
    """The sources in LangChain's message dictionaries, each with where it was found.

    A few plain sentences in a user's message may be pasted, or only what the user believes. They
    count only where the prompt has no other source.
    """
    return list(_sources(messages, trusts_user=False)) or list(_sources(messages, trusts_user=True))


def _sources(messages: Sequence[Mapping[str, Any]], *, trusts_user: bool) -> Iterator[Source]:
    turns = [(_ROLES.get(m["data"].get("role") or m["type"]), m["data"]) for m in messages]
    asked = [data["content"] for role, data in turns if role == "user"][-1:]
    question = asked[0].strip() if asked and isinstance(asked[0], str) else ""
    for position, (role, data) in enumerate(turns):
        if role is None or data.get("status") == "error":
            continue
        for text, is_attached in _texts(data["content"]):
            if role == "system":
                text = _without_question(text, question)
            if role != "tool" and not is_attached:
                text = information_in("\n\n".join(_told_in(text, role, trusts_user)))
            if any(map(str.isalnum, text)):
                name = {"name": data["name"]} if data.get("name") else {}
                yield Source(
                    text=text.strip(), metadata={"role": role, "message": position, **name}
                )


def _without_question(text: str, question: str) -> str:
    """A template may repeat the user's message. A list of answered questions keeps it."""
    if question not in text or not (ASKS.search(question) or len(question.split()) > 2):
        return text
    repeated = re.escape(question)
    if not ASKS.search(question):  # the same words may be a part of a document's sentence
        repeated = rf"(?:^|(?<=: )|(?<=>)){repeated}(?= *(?:\r?$|<))"
    return re.sub(rf"(?m){repeated}(?!\s*A\w*: *\w)", "", text)


def _texts(content: Any) -> Iterator[tuple[str, bool]]:
    """The texts of a message, and for each whether it is an attachment and not typed words."""
    for block in [content] if isinstance(content, str) else content:
        if isinstance(block, str):
            yield block, False
        elif block.get("type") == "text":
            yield block.get("text", ""), False
        elif block.get("type") in ("text-plain", "document", "search_result", "tool_result"):
            yield "\n".join(_attached(block)), True
        elif "type" not in block or block["type"] == "json":
            yield json.dumps(block.get("json", block), ensure_ascii=False), True


def _attached(block: Any) -> Iterator[str]:
    if isinstance(block, str):
        yield block
    elif isinstance(block, list):
        for item in block:
            yield from _attached(item)
    elif isinstance(block, Mapping) and block.get("type") not in ("base64", "image", "url"):
        yield from _attached([block.get(key) for key in _TEXT_KEYS])


def _told_in(text: str, role: str, trusts_user: bool) -> Iterator[str]:
    """The parts of a system or user message that inform."""
    first, *rest = _SPEAKER.split(without_printed_turns(text))
    for speaker, said in [(role, first), *zip(map(str.lower, rest[::2]), rest[1::2], strict=True)]:
        if speaker in ("ai", "assistant"):
            # The turn ends where the template goes on.
            resumed = re.search(rf"(?im)^[^\w\n]*{CONTEXT}[^\w\n]*$|^{CONTEXT}:", said)
            said, speaker = said[resumed.start() :] if resumed else "", role
        unasked = without_labelled_questions(said)
        yield (
            _pasted(unasked, is_marked=unasked != said, is_trusted=trusts_user)
            if _ROLES.get(speaker) == "user"
            else unasked
        )


def _pasted(text: str, *, is_marked: bool, is_trusted: bool) -> str:
    """A user's message without the request that opens or closes it."""
    is_marked = is_marked or marks_context(text)
    text = context_and_request(text)[0]
    found = sentences(text)
    own = [False] * len(found)
    from_start = range(0 if opens_with_context(text) else len(found))
    for places in (from_start, range(len(found) - 1, -1, -1)):
        for place in places:
            if not _is_the_users_own(text, found[place].start, found[place].end):
                break
            own[place] = True
    for place, sentence in enumerate(found):
        if place and asks_to_confirm(sentence.text):
            own[place] = True
            # "Shipping is free. Right?" asks about its first sentence too.
            between = text[found[place - 1].end : sentence.start]
            own[place - 1] |= not (is_marked and "\n" in between)
    told = [sentence for sentence, is_own in zip(found, own, strict=True) if not is_own]
    is_set_apart = "\n" in text.strip() and any(own)
    is_likely = is_set_apart or len(told) > 1
    is_pasted = is_marked or (is_likely and (is_trusted or len(text) > LONGEST_QUESTION))
    if not told or not is_pasted:
        return ""
    pieces, position = [], 0
    for sentence in (sentence for sentence, is_own in zip(found, own, strict=True) if is_own):
        pieces.append(text[position : sentence.start])
        position = sentence.end
    return "".join([*pieces, text[position:]])


def _is_the_users_own(text: str, start: int, end: int) -> bool:
    sentence = text[start:end]
    if ASKS.search(sentence) or is_pleasantry(sentence) or _HEARSAY.search(sentence):
        return True
    if marks_context(sentence) or ": " in sentence:
        return False
    # In a long message, the first person may be that of a pasted letter.
    is_near_question = len(text) <= LONGEST_QUESTION or "?" in text[end : end + 200].split("\n")[0]
    return bool(_ORDERS.match(sentence) or (is_near_question and _FIRST_PERSON.search(sentence)))


def asks_to_confirm(sentence: str) -> bool:
    """Whether a sentence is no more than "Right?" or "Please confirm"."""
    return _ASKS_TO_CONFIRM.match(sentence) is not None
