"""The paths of fields, as they are shown and as a user names them in `fields`."""

import difflib
import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

from uqlm_like.errors import InputError, Unscorable

Path: TypeAlias = tuple[str | int, ...]

_PLAIN_KEY = r'[^.\[\]"]+'
_STEP = re.compile(
    rf'(?:^|\.)(?P<key>{_PLAIN_KEY})|\[(?:(?P<index>[0-9]{{1,9}})|(?P<quoted>"(?:[^"\\]|\\.)*")|\*?)\]'
)
_MOST_PATHS_LISTED = 12


def path_text(path: Path) -> str:
    """As in `items[0].price`. A key with a dot or a bracket in it is quoted: `["a.b"]`."""
    steps = (
        f".{step}"
        if isinstance(step, str) and re.fullmatch(_PLAIN_KEY, step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    )
    return "".join(steps).removeprefix(".") or "$"


def parse_path(text: str) -> Path:
    """The steps of a path that a user wrote. `items[*].price` is the same as `items.price`."""
    steps = list(_STEP.finditer(text))
    if not text or "".join(step[0] for step in steps) != text:
        raise InputError(
            f"{text!r} in `fields` is not a path. Write paths like 'total', 'customer.name', "
            "'items[0].price' or 'items[*].price'."
        )
    return tuple(
        int(step["index"]) if step["index"] else step["key"] or json.loads(step["quoted"])
        for step in steps
        if step.lastgroup
    )


def checked_paths(fields: object) -> tuple[str, ...]:
    """The option `fields` as a sorted tuple. Raises `InputError` for what is not a path."""
    if fields is None or fields == ():
        return ()
    given = [fields] if isinstance(fields, str) or not isinstance(fields, Iterable) else [*fields]
    if not given:
        raise InputError("`fields` is empty. Leave it out to let every field count.")
    for path in given:
        if not isinstance(path, str):
            raise InputError(f"`fields` takes paths as strings, but has {path!r}.")
        parse_path(path)
    return tuple(sorted(set(map(str, given))))


def selects(wanted: Path, path: Path) -> bool:
    """Whether the field at `path` is the wanted one, lies within it, or stands in its place.

    The last is so for an empty or null `items` where `items[*].price` is wanted.
    """
    remaining = list(wanted)
    for step in path:
        if not remaining:
            break
        if step == remaining[0]:
            del remaining[0]
        elif isinstance(step, str) or isinstance(remaining[0], int):
            return False
    return True


def require_known(wanted: Sequence[Path], paths: Collection[Path], *, may_lack_all: bool) -> None:
    """Raise where a wanted path is likely a mistake. An optional field may be absent everywhere."""
    absent = [own for own in wanted if not any(selects(own, path) for path in paths)]
    if not absent:
        return
    known = list(dict.fromkeys(path_text(_without_indices(path)) for path in paths))
    found = {path_text(_without_indices(own)) for own in wanted if own not in absent}
    for own in absent:
        others = [path for path in known if path not in found]
        text = path_text(_without_indices(own))
        if text not in known and (near := difflib.get_close_matches(text, others, 1, cutoff=0.8)):
            raise Unscorable(f"`fields` names {text!r}, which the answer lacks; it has {near[0]!r}")
    if len(absent) == len(wanted) and not may_lack_all:
        listed = ", ".join(known[:_MOST_PATHS_LISTED])
        raise Unscorable(f"the answer has none of the paths in `fields`; its fields are {listed}")


def _without_indices(path: Path) -> Path:
    return tuple(step for step in path if isinstance(step, str))
