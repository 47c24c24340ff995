"""Rows as Arrow columns, for Parquet and for Ray."""

import datetime
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from uqlm_like.batch.cells import EXACT_AS_FLOAT, as_json, as_text

_TEXTS = pa.list_(pa.string())
# A column has one type, so a field's value and its alternatives are written as JSON texts.
_FIELDS = pa.list_(
    pa.struct(
        {
            "path": pa.string(),
            "value": pa.string(),
            "confidence": pa.float64(),
            "alternatives": _TEXTS,
            "counts": pa.bool_(),
            "is_missing": pa.bool_(),
        }
    )
)
_RESULT_TYPES = {
    **dict.fromkeys(("prompt", "response", "error", "majority_response"), pa.string()),
    "final_answer": pa.string(),
    **dict.fromkeys(("num_samples", "input_tokens", "output_tokens"), pa.int64()),
    **dict.fromkeys(("truncated", "greedy", "declined"), pa.bool_()),
    **dict.fromkeys(("confidence", "refined_confidence"), pa.float64()),
    "refined_response": pa.string(),
    "sampled_responses": _TEXTS,
    "peer_responses": _TEXTS,
    "weakest_field": pa.string(),
    "fields": _FIELDS,
}
# By the kinds of value in a column. Any other mix is written as text.
_TYPE_FOR = {
    frozenset({"bool"}): pa.bool_(),
    frozenset({"int"}): pa.int64(),
    frozenset({"large int"}): pa.int64(),
    frozenset({"int", "large int"}): pa.int64(),
    frozenset({"float"}): pa.float64(),
    frozenset({"int", "float"}): pa.float64(),
    frozenset({"datetime"}): pa.timestamp("us"),
    frozenset({"texts"}): _TEXTS,
}
_GROUP_ROWS, _GROUP_CHARACTERS = 2048, 2**24


def result_types(scorers: Iterable[str]) -> dict[str, Any]:
    """Fixed, so that a part in which every row failed has the schema of the others."""
    return _RESULT_TYPES | dict.fromkeys(scorers, pa.float64())


def _kind(value: Any) -> str:
    if type(value) is int and abs(value) > EXACT_AS_FLOAT:
        return "large int" if abs(value) < 2**63 else "other"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "texts"
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return "other"
    return type(value).__name__


def column_of(values: Iterable[Any], kind: Any) -> Any:
    if kind == pa.string():
        values = [None if value is None else as_text(value) for value in values]
    elif kind == _TEXTS:
        values = [texts and [text and as_text(text) for text in texts] for texts in values]
    elif kind is _FIELDS:
        values = [fields and list(map(_with_json_values, fields)) for fields in values]
    return pa.array(list(values), kind)


def _with_json_values(field: dict[str, Any]) -> dict[str, Any]:
    value, *others = (
        json.dumps(as_json(each), ensure_ascii=False)
        for each in (field["value"], *field["alternatives"])
    )
    return field | {"value": value, "alternatives": others}


def write_parquet(
    path: Path,
    columns: Sequence[str],
    rows: Callable[[], Iterator[list[Any]]],
    known: Mapping[str, Any],
) -> None:
    kinds: dict[str, set[str]] = {name: set() for name in columns if name not in known}
    for row in rows() if kinds else ():
        for name, value in zip(columns, row, strict=True):
            if name in kinds and value is not None:
                kinds[name].add(_kind(value))
    found = {name: _TYPE_FOR.get(frozenset(kinds[name]), pa.string()) for name in kinds}
    types = [{**found, **known}[name] for name in columns]
    schema = pa.schema(zip(map(as_text, columns), types, strict=True))
    with pq.ParquetWriter(path, schema) as writer:
        for group in _groups(rows()):
            arrays = list(map(column_of, zip(*group, strict=True), types))
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))


def _groups(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    group, characters = [], 0
    for row in rows:
        group.append(row)
        characters += sum(len(cell) for cell in row if isinstance(cell, str))
        if len(group) == _GROUP_ROWS or characters > _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
