"""Telling a model's reasoning from its answer, where both come in one text."""

import re
from collections.abc import Iterator

from uqlm_like.evidence import Span

_NAME = r"(?:\w{1,12}:)?(?:think|thinking|thought|thoughts|reasoning|scratchpad)"
_HARMONY_START = r"(?:<\|start\|>assistant)?<\|channel\|>"
_HARMONY_FINAL = (
    rf"(?:<\|end\|>)?{_HARMONY_START}final ?(?:<\|constrain\|>\w{{1,20}})?<\|message\|>"
)
# What opens the reasoning and what closes it, in each of the forms that models use.
_FORMS = {
    rf"<{_NAME}>": rf"</{_NAME}>",
    r"\[THINK\]": r"\[/THINK\]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    rf"<\|(?:begin_of|start)_{_NAME}\|>": rf"<\|end_(?:of_)?{_NAME}\|>",
    r"<\|channel>thought": r"<channel\|>",
    rf"{_HARMONY_START}(?:analysis|commentary)": _HARMONY_FINAL,
    # The same format, from a server that leaves out special tokens.
    r"(?-i:analysis(?=(?:We|I|The|User|Need|Let)\b))": r"(?-i:assistantfinal)",
    "Here is my thought process:": "Here is my response:",
}
_OPENING_WORDS = ("analysis", "Here is my thought process:")
_LONGEST_TAG = 40
_OPENING = re.compile("|".join(f"({opening})" for opening in _FORMS), re.IGNORECASE)
_CLOSINGS = [re.compile(closing, re.IGNORECASE) for closing in _FORMS.values()]
_ANY_CLOSING = re.compile("|".join(_FORMS.values()), re.IGNORECASE)
_MAY_HAVE_REASONING = re.compile(r"<|\[|\u25c1|analysis|assistantfinal|Here is my")
_ANSWER_START = re.compile(r"<\|(?:begin_of_solution|START_RESPONSE)\|>")
_ANSWER_END = re.compile(r"<\|(?:end_of_solution|END_RESPONSE|return|end)\|>\Z")
_SPACE = re.compile(r"\s*")
_QUOTES = "`'\"\u201c\u201d\u2018\u2019"
_IN_MID_SENTENCE = re.compile(r"[^\W\d_][,:]?[ \t]\Z|[,:=(][ \t]?\Z")
_SENTENCE_GOES_ON = re.compile(r"[ \t]+[a-z]+[ \t]+\w|[,;)]|\.(?!\w)")
_BETWEEN_NAMED_TAGS = re.compile(r" ?(?:and|or|to|\.\.\.|\u2026|/|,) ?")


def answer_span(reply: str) -> Span:
    """Where the answer lies in `reply`. The span is empty if the reply is reasoning alone."""
    if not _MAY_HAVE_REASONING.search(reply):
        return 0, len(reply)
    start = 0 if _OPENING.match(reply, _after_space(reply, 0)) else _end_of_unopened_thought(reply)
    # Tags further into the text are part of the answer.
    while opening := _OPENING.match(reply, _after_space(reply, start)):
        end = _end_of_thought(reply, opening)
        if end is None:
            break
        start = end
    if not start:
        return 0, len(reply)
    start, end = _after_space(reply, start), len(reply.rstrip())
    if wrapper := _ANSWER_START.match(reply, start):
        start = _after_space(reply, wrapper.end())
    if wrapper := _ANSWER_END.search(reply, start, end):
        end = len(reply[: wrapper.start()].rstrip())
    return start, max(start, end)


class AnswerFinder:
    """Finds where the answer starts in a reply that arrives piece by piece."""

    def __init__(self) -> None:
        self.text = ""
        self.start: int | None = None
        """None until it is known. A thought that the chat template opened cannot be known."""

    def read(self, piece: str) -> None:
        self.text += piece
        first = _after_space(self.text, 0)
        if not _OPENING.match(self.text, first):
            if not _may_become_an_opening(self.text[first:]):
                self.start = 0
        # Looking only just after a closing tag keeps the time linear.
        elif _ANY_CLOSING.search(self.text[-len(piece) - 4 * _LONGEST_TAG :]):
            start, end = answer_span(self.text)
            if start and end - start >= _LONGEST_TAG:
                self.start = start


def _may_become_an_opening(text: str) -> bool:
    is_like_one = text.startswith(("<", "[", "\u25c1")) or any(
        words.startswith(text) for words in _OPENING_WORDS
    )
    return len(text) < _LONGEST_TAG and (is_like_one or text.startswith("analysis"))


def end_of_reasoning(spelled: str, answer: str) -> int:
    """Where the reasoning ends in what a reply's tokens spell, given the answer that follows it.

    Many servers take the reasoning out of the text and leave it in the logprobs.
    """
    if spelled.strip() == answer.strip():
        return 0
    closings = [closing.end() for closing in _ANY_CLOSING.finditer(spelled)]
    in_the_answer = len(_ANY_CLOSING.findall(answer))
    if len(closings) > in_the_answer:
        return closings[-1 - in_the_answer]
    is_all_reasoning = _OPENING.match(spelled.lstrip()) and not _OPENING.match(answer.lstrip())
    return len(spelled) if is_all_reasoning else 0


def _after_space(reply: str, position: int) -> int:
    space = _SPACE.match(reply, position)
    return space.end() if space else position


def _end_of_thought(reply: str, opening: re.Match[str]) -> int | None:
    """None where the answer only begins by naming the tag."""
    form = _CLOSINGS[(opening.lastindex or 1) - 1]
    first = form.search(reply, opening.end())
    if first is None:
        is_named = opening[0].endswith(">") and _SENTENCE_GOES_ON.match(reply, opening.end())
        return None if is_named else len(reply)
    if _BETWEEN_NAMED_TAGS.fullmatch(reply, opening.end(), first.start()):
        return None if _is_only_named(reply, first) else first.end()
    # The reasoning may name its own closing tag before it uses it.
    for closing in form.finditer(reply, first.start()):
        if not _is_only_named(reply, closing):
            return closing.end()
        if _OPENING.match(reply, _after_space(reply, closing.end())):
            return closing.end()
    return first.end()


def _end_of_unopened_thought(reply: str) -> int:
    """Some chat templates open the thought themselves, so only its end is in the reply."""
    opening = _OPENING.search(reply)
    for closing in _outside_code(reply):
        if opening and opening.start() < closing.start():
            break
        is_led_into = reply[max(0, closing.start() - 4) : closing.start()].rstrip().endswith(":")
        if not is_led_into and not _is_only_named(reply, closing):
            return closing.end()
    return 0


def _outside_code(reply: str) -> Iterator[re.Match[str]]:
    """The closing tags that are in no fenced block of code, and in no JSON value."""
    fences = position = 0
    is_json = reply.lstrip().startswith(('{"', "{\n", '["', "[{"))
    for closing in _ANY_CLOSING.finditer(reply):
        fences += reply.count("```", position, closing.start())
        position = closing.start()
        # A JSON string has no raw line break.
        is_in_json = is_json and reply[closing.end() : closing.end() + 1] not in "\n{["
        if fences % 2 == 0 and not is_in_json:
            yield closing


def _is_only_named(reply: str, tag: re.Match[str]) -> bool:
    """Whether the tag is a word of a sentence or a quotation, and so closes nothing."""
    before, after = reply[max(0, tag.start() - 3) : tag.start()], reply[tag.end() : tag.end() + 1]
    is_quoted = bool(before and after) and before[-1] in _QUOTES and after in _QUOTES
    return bool(
        is_quoted or _IN_MID_SENTENCE.search(before) or _SENTENCE_GOES_ON.match(reply, tag.end())
    )
