"""The references that a caller gives for each row, such as its documents."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from langchain_core.documents import Document
from pydantic_core import to_jsonable_python

from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, Source
from uqlm_like.llm.prompts import in_order, is_missing, is_one_prompt, open_evidence
from uqlm_like.needs import Need
from uqlm_like.quantifiers.inputs import each_prompt, each_row
from uqlm_like.scorers.scoring import Scoring
from uqlm_like.text import well_formed

Documents: TypeAlias = str | Document | Iterable[Any]
_END = object()


def with_documents(evidence: Evidence, cell: Any) -> Evidence:
    """A row with its documents: one, or a list of them. Each is a text, `Document` or record."""
    listed = [cell] if isinstance(cell, str | Document | Mapping) else cell
    if isinstance(listed, bytes) or not isinstance(listed, Iterable):
        raise InputError(f"its documents are strings or Documents, not {cell!r:.60}")
    return evidence.replace(documents=tuple(map(_source, listed)))


def _source(document: Any) -> Source:
    if isinstance(document, Document):
        document = vars(document)
    if isinstance(document, str) or is_missing(document):
        return Source(text=well_formed(document) if isinstance(document, str) else "")
    if not isinstance(document, Mapping):
        raise InputError(f"a document is a string or a Document, not {document!r:.60}")
    if not isinstance(text := document.get("page_content"), str):
        return Source(text=well_formed(json.dumps(_plain(document), ensure_ascii=False)))
    named = {"id": document["id"]} if document.get("id") else {}
    metadata = _plain(named | dict(document.get("metadata") or {}))
    return Source(text=well_formed(text), metadata=metadata)


def _plain(value: Any) -> Any:
    """`value` as JSON data, so that a saved row comes back as it was."""

    def fallback(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return to_jsonable_python(value, fallback=fallback, bytes_mode="base64", inf_nan_mode="null")


class _Kind(NamedTuple):
    add: Callable[[Evidence, Any], Evidence]
    """Puts one row's references into its evidence."""
    need: str
    scorer: str
    """The evidence and the scorer that use them."""


_KINDS = {"documents": _Kind(with_documents, Need.SOURCE_CHECKS, "groundedness")}


def _given(scoring: Scoring, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns that were given. One that no scorer reads would leave a false sense of safety."""
    given = {name: values for name, values in columns.items() if values is not None}
    for name in given:
        if _KINDS[name].need not in scoring.needs:
            raise InputError(
                f"No scorer here reads `{name}`. Add {_KINDS[name].scorer!r} to `scorers`."
            )
    return given


def _added(evidence: Evidence, cells: Mapping[str, Any]) -> Evidence:
    for name, cell in cells.items():
        evidence = evidence if is_missing(cell) else _KINDS[name].add(evidence, cell)
    return evidence


def _is_one(value: Any) -> bool:
    return isinstance(value, str | Document | Mapping)


def _cells(name: str, values: Any, rows: int) -> list[Any]:
    """One cell a row. A lone reference serves all rows, and a lone row gets all references."""
    if _is_one(values):
        return [values] * rows
    cells = list(in_order(values, name))
    if rows == 1 and all(map(_is_one, cells)):
        return [cells]
    if len(cells) != rows:
        raise InputError(
            f"`{name}` takes a list for each of the {rows} prompts, but has {len(cells)} items. "
            f"To share one list among them, pass [{name}] * {rows}."
        )
    return cells


def with_references(evidence: list[Evidence], scoring: Scoring, **columns: Any) -> list[Evidence]:
    """The rows with the caller's references. Each keyword is an argument such as `documents`."""
    if not (given := _given(scoring, columns)):
        return evidence
    cells = [_cells(name, values, len(evidence)) for name, values in given.items()]
    return each_row(
        lambda row, *own: _added(row, dict(zip(given, own, strict=True))), evidence, *cells
    )


def with_streamed_references(
    prompts: Any, scoring: Scoring, **columns: Any
) -> Iterable[Any] | AsyncIterable[Any]:
    """As `with_references`, for prompts that are read one by one. A bad row fails only itself."""
    source = prompts if isinstance(prompts, AsyncIterable) else each_prompt(prompts)
    if not (given := _given(scoring, columns)):
        return source
    if is_one_prompt(prompts) or isinstance(prompts, list | tuple):
        rows = 1 if is_one_prompt(prompts) else len(prompts)
        given |= {n: _cells(n, v, rows) for n, v in given.items() if isinstance(v, list | tuple)}
    return _zipped(source, given)


async def _zipped(prompts: Any, columns: Mapping[str, Any]) -> AsyncIterator[Any]:
    streams = {name: _each(values, name) for name, values in columns.items()}
    async for prompt in _each(prompts, "prompts"):
        cells = {name: await anext(stream, _END) for name, stream in streams.items()}
        try:
            if short := [name for name, cell in cells.items() if cell is _END]:
                raise InputError(f"`{short[0]}` ended before the prompts did")
            yield _added(open_evidence(prompt), cells)
        except InputError as problem:
            yield problem


async def _each(values: Any, name: str) -> AsyncIterator[Any]:
    while _is_one(values):
        yield values
    if isinstance(values, AsyncIterable):
        async for value in values:
            yield value
    else:
        for value in in_order(values, name):
            yield value
