"""Which members of a JSON object are the model's reasoning, and so no part of its answer."""

import itertools
from collections.abc import Iterator
from decimal import Decimal

from uqlm_like.parts import field_names
from uqlm_like.parts.field_names import is_a, mentions, words_of
from uqlm_like.parts.field_values import word_count
from uqlm_like.parts.json_parser import Node

_FEWEST_WORDS_OF_REASONING = 8
_OWN_CONFIDENCE = {("confidence",), ("confidence", "score"), ("confidence", "level")}


def reasoning_keys(members: dict[str, Node]) -> set[str]:
    """The keys that hold reasoning, or the model's own estimate of its confidence.

    They are reasoning only beside something else that could be the answer.
    """
    estimates = {key for key in members if words_of(key) in _OWN_CONFIDENCE}
    content = {
        key: node
        for key, node in members.items()
        if key not in estimates and not is_a(key, field_names.BACKGROUND)
    }
    verdicts = {
        key
        for key, node in content.items()
        if is_a(key, field_names.VERDICTS) or isinstance(node.value, bool)
    }
    answers = [key for key in content if is_a(key, field_names.ANSWERS)]
    if len(answers) == 1 and content[answers[0]].value == "":  # it is left in the reasoning
        return estimates
    before_answer = set(itertools.takewhile(lambda key: [key] != answers[:1], content))
    has_result = any(is_a(key, field_names.RESULTS) for key in verdicts)
    # A verdict comes with its grounds and perhaps with what it is about. A record has more.
    is_judgement = has_result or (bool(verdicts) and len(content) - len(verdicts) <= 2)

    def is_reasoning(key: str, node: Node) -> bool:
        if not has_result and _holds_records(node) and _longest_text(node) <= 2:
            return False  # data, like the amounts in an `explanation_of_benefits`
        if is_a(key, field_names.REASONING):
            return not isinstance(node.value, Decimal | bool)
        if (
            mentions(key, field_names.REASONING)
            or (is_judgement and is_a(key, field_names.GROUNDS))
            or (has_result and is_a(key, field_names.WORKING))
        ):
            return _longest_text(node) > 2 or isinstance(node.value, list)
        # Under any other name, reasoning is prose that comes before the answer.
        if (
            not answers
            or key not in before_answer
            or is_a(key, field_names.FREE_TEXTS | field_names.NAMES)
        ):
            return False
        return isinstance(node.value, str) and _longest_text(node) >= _FEWEST_WORDS_OF_REASONING

    found = {
        key for key, node in content.items() if key not in verdicts and is_reasoning(key, node)
    }
    if len(found) == len(content):
        # "Thought" and "query" are a step of an agent, but "term" and "explanation" a definition.
        has_more = len(content) + len(estimates) < len(members)
        found = {key for key in found if has_more and _is_only_thinking(key, members[key])}
    return found | estimates if len(estimates) < len(members) else set()


def thoughts_in_arguments(arguments: dict[str, Node]) -> set[str]:
    """The arguments that only hold the model's thoughts.

    A tool may well act on an `explanation`, a `confidence` or `reasoning="high"`.
    """
    return {
        key
        for key in reasoning_keys(arguments)
        if _is_only_thinking(key, arguments[key]) and _longest_text(arguments[key]) > 2
    }


def _is_only_thinking(key: str, node: Node) -> bool:
    return mentions(key, field_names.THINKING) and not isinstance(node.value, dict)


def _holds_records(node: Node) -> bool:
    items = node.value if isinstance(node.value, list) else [node]
    return any(isinstance(item.value, dict) for item in items)


def _longest_text(node: Node) -> int:
    return max(
        (word_count(leaf.value) for leaf in _leaves(node) if isinstance(leaf.value, str)), default=0
    )


def _leaves(node: Node) -> Iterator[Node]:
    if isinstance(node.value, dict | list):
        for child in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from _leaves(child)
    else:
        yield node
