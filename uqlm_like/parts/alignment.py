"""Pairing the items of two lists, so that each is compared with its counterpart."""

import difflib
import functools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal

from uqlm_like.parts import field_names
from uqlm_like.parts.field_values import rough_key
from uqlm_like.parts.json_parser import Node
from uqlm_like.parts.reasoning_keys import reasoning_keys
from uqlm_like.text import words

_ASKS_FOR_RANKING = re.compile(
    r"\b(?:(?<!\bthe )(?<!\bhis )(?<!\bher )(?:rank|sort)(?! of|(?: \w+)? out\b|:)"
    r"|ranked by|ordered by|ranking of|(?:most|least) to (?:least|most)|\w+est to \w+est"
    r"|order (?:them|these|the \w+) (?:by|from)"
    r"|sorted (?:by|from)|in order(?! to| for|:| ?#| \d)|top (?:\d+|three|five|ten)|chronologically"
    r"|in (?:(?:a|de)scending|chronological|alphabetical) order|(?:\w+est|best) first)\b",
    re.IGNORECASE,
)
_POINTS_OF_A_SUMMARY = {(kind, "points") for kind in ("key", "main", "bullet", "pain")}


@functools.lru_cache(maxsize=8)
def asks_for_ranking(prompt: str) -> bool:
    return _ASKS_FOR_RANKING.search(prompt) is not None


def is_ordered(key: str, items: Sequence[Node], *, is_ranking_asked: bool) -> bool:
    """Whether the order of a list is part of the answer.

    Records are in no order and plain values are, as in coordinates, unless the key says otherwise.
    """
    if is_ranking_asked:
        return True
    if field_names.words_of(key) in _POINTS_OF_A_SUMMARY:
        return False
    if field_names.mentions(key, field_names.SEQUENCES) or field_names.is_a(key, field_names.TURNS):
        return True
    if all(isinstance(item.value, dict) for item in items):
        return all(map(_is_bare_verdict, items))
    if all(isinstance(item.value, Decimal) for item in items):
        return not field_names.is_a(key, field_names.IDENTIFIERS)
    # A list that repeats a value, like a tag for each word, is no set.
    has_repeats = len(set(map(_fingerprint, items))) < len(items)
    return has_repeats or not field_names.is_a(key, field_names.SETS)


def _is_bare_verdict(record: Node) -> bool:
    """Whether only its place says what a record is about, as with `{"spam": true}`."""
    members = record.value if isinstance(record.value, dict) else {}
    match list(members.keys() - reasoning_keys(members)):
        case [key]:
            is_yes_or_no = isinstance(members[key].value, bool)
            return is_yes_or_no or field_names.is_a(key, field_names.VERDICTS)
    return False


def align(ours: Sequence[Node], theirs: Sequence[Node], *, ordered: bool) -> dict[int, int]:
    """For each of our items that has a counterpart, the index of that in `theirs`."""
    if len(ours) == len(theirs) and (ordered or len(ours) == 1):
        return {index: index for index in range(len(ours))}
    first, second = ([_fingerprint(item) for item in items] for items in (ours, theirs))
    if ordered:  # a gap must not put all the items after it out of step
        blocks = difflib.SequenceMatcher(None, first, second).get_opcodes()
        return {
            i: j for _, a, b, c, d in blocks for i, j in zip(range(a, b), range(c, d), strict=False)
        }
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for index, fingerprint in enumerate(second):
        waiting[fingerprint].append(index)
    pairs = {i: waiting[own].popleft() for i, own in enumerate(first) if waiting[own]}
    rows = [index for index in range(len(ours)) if index not in pairs]
    columns = sorted(index for indices in waiting.values() for index in indices)
    closest = _most_alike([ours[i] for i in rows], [theirs[j] for j in columns])
    return pairs | {rows[row]: columns[column] for row, column in closest}


def _fingerprint(node: Node) -> Hashable:
    if isinstance(node.value, dict):
        return frozenset((key, _fingerprint(child)) for key, child in node.value.items())
    if isinstance(node.value, list):
        return tuple(map(_fingerprint, node.value))
    # Strings keep their case, so that "a" and "A" in one list each find their own twin.
    return node.value if isinstance(node.value, str) else rough_key(node.value)


def _features(node: Node, key: str = "") -> Iterator[tuple[tuple[str, str], float]]:
    """An item's values with their weights. Shared words let a reworded text find its twin."""
    if isinstance(node.value, dict):
        for name, child in node.value.items():
            yield from _features(child, name)
    elif isinstance(node.value, list):
        for child in node.value:
            yield from _features(child, key)
    elif isinstance(node.value, str):
        own = words(node.value)
        yield (key, rough_key(node.value)), 1.0
        yield from (((key, word), 0.5 / len(own)) for word in own)
    else:
        yield (key, rough_key(node.value)), 1.0


def _most_alike(ours: Sequence[Node], theirs: Sequence[Node]) -> list[tuple[int, int]]:
    """The pairing that shares the most values, where a value that many items have counts less."""
    if not ours or not theirs or len(ours) == len(theirs) == 1:
        return [(0, 0)] if ours and theirs else []
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    our_features, their_features = ([dict(_features(i)) for i in items] for items in (ours, theirs))
    frequency = Counter(feature for features in our_features for feature in features)
    holders = defaultdict(list)
    for column, features in enumerate(their_features):
        for feature in features:
            holders[feature].append(column)
    columns_with = {feature: np.array(columns) for feature, columns in holders.items()}
    # Items that have nothing in common stay in the order in which they were written.
    likeness = (
        -1e-9 * np.subtract.outer(np.arange(len(ours)), np.arange(len(theirs))) ** 2 / len(ours)
    )
    for row, features in enumerate(our_features):
        for feature in features.keys() & columns_with.keys():
            likeness[row, columns_with[feature]] += features[feature] / frequency[feature]
    rows, columns = linear_sum_assignment(likeness, maximize=True)
    return list(zip(rows.tolist(), columns.tolist(), strict=True))
