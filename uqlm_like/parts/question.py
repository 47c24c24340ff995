"""Finding the question in a prompt."""

import re

_LONGEST_QUESTION = 240
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff1f])|\n")
_QUESTION_LABEL = re.compile(
    r"^(?:Q|Question|Problem|Input|User) ?\d*:", re.IGNORECASE | re.MULTILINE
)
_QUESTION_MARK = re.compile("[?\uff1f\u061f]")


def question_in(prompt: str) -> str:
    """The part of a prompt to put in front of the answers that are compared.

    Context that both sides share drowns their difference and costs time, so a long prompt gives
    only its question: one near its end, else one near its start, else its last words.
    """
    prompt = prompt.strip()
    if len(prompt) <= _LONGEST_QUESTION:
        return prompt
    # In a few-shot prompt, only the last question is the one that was answered.
    *examples, last = _QUESTION_LABEL.split(prompt)
    if len(examples) > 1:
        return question_in(last)
    tail, head = prompt[-2 * _LONGEST_QUESTION :], prompt[:_LONGEST_QUESTION]
    for sentence in [*reversed(_SENTENCE_END.split(tail)), *_SENTENCE_END.split(head)]:
        if _QUESTION_MARK.search(sentence):
            return sentence.strip()[-_LONGEST_QUESTION:]
    ending = _SENTENCE_END.split(prompt[-_LONGEST_QUESTION:])
    return " ".join([part for part in ending if part.strip()][-2:])
