"""JSON Lines and JSON."""

import json
from collections.abc import Iterator
from typing import Any

from uqlm_like.batch.source import Reading, Source
from uqlm_like.errors import InputError


def _row(reading: Reading, item: Any, place: str) -> dict[str, Any]:
    if isinstance(item, str):
        return {reading.expect[0]: item}
    if not isinstance(item, dict):
        raise InputError(
            f'{place} must be an object such as {{"{reading.expect[0]}": "..."}}, '
            f"not {json.dumps(item):.60}."
        )
    return item


def json_lines(reading: Reading) -> Source:
    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        with reading.open_text() as file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    item = json.loads(line)
                except json.JSONDecodeError as error:
                    raise InputError(
                        f"line {number} is not JSON ({error.msg}, column {error.pos + 1}). A "
                        ".jsonl file has one whole object a line; name a JSON document .json."
                    ) from None
                yield number, _row(reading, item, f"line {number}")

    return Source(rows, "line")


def json_document(reading: Reading) -> Source:
    """Unlike the other formats, this one is held in memory whole."""
    with reading.open_text() as file:
        try:
            items = _items(reading, json.load(file))
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # pandas and datasets write JSON Lines under this name
                return json_lines(reading)
            raise InputError(
                f"line {error.lineno} is not JSON ({error.msg}, column {error.colno})."
            ) from None

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        return ((n, _row(reading, item, f"item {n}")) for n, item in enumerate(items, 1))

    return Source(rows, "item")


def _items(reading: Reading, content: Any) -> list[Any]:
    """The rows in a list, in an object that wraps one, or in the shapes that pandas writes."""
    if not isinstance(content, dict):
        return content if isinstance(content, list) else [content]
    values = list(content.values())
    if reading.is_header(list(content)):
        if all(isinstance(value, dict) for value in values):
            labels = dict.fromkeys(label for value in values for label in value)
            return [{name: content[name].get(label) for name in content} for label in labels]
        main = next(content[name] for name in content if reading.is_header([name]))
        if not isinstance(main, list) or (main and all(map(_is_message, main))):
            return [content]
        if main and all(isinstance(item, dict) for item in main):
            return main
        columns = {n: v if isinstance(v, list) else [v] * len(main) for n, v in content.items()}
        if any(len(column) != len(main) for column in columns.values()):
            sizes = ", ".join(f"{len(column)} in {name!r}" for name, column in columns.items())
            raise InputError(f"its lists differ in length: {sizes}.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    lists = [name for name, value in content.items() if value and isinstance(value, list)]
    tables = [name for name in lists if isinstance(content[name][0], dict)] or lists
    if len(tables) > 1:
        raise InputError(f"the rows could be in any of {tables}. Keep one of these lists.")
    if tables:
        return list(content[tables[0]])
    if values and all(isinstance(value, dict) for value in values):
        return [{"key": key, **value} for key, value in content.items()]
    return [content]


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and {"role", "content"} <= item.keys()
