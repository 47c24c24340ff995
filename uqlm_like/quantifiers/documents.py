"""The documents that a caller gives for each row."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping
from typing import Any, TypeAlias

from langchain_core.documents import Document
from pydantic_core import to_jsonable_python

from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, Source
from uqlm_like.llm.prompts import in_order, is_missing, open_evidence
from uqlm_like.quantifiers.inputs import each_prompt, each_row
from uqlm_like.text import well_formed

Documents: TypeAlias = str | Document | Iterable[Any]
_END = object()


def with_documents(evidence: Evidence, cell: Any) -> Evidence:
    """A row with its documents: one, or a list of them. Each is a text, `Document` or record."""
    if is_missing(cell):
        return evidence
    return evidence.replace(documents=sources_of(cell))


def sources_of(cell: Any) -> tuple[Source, ...]:
    listed = [cell] if _is_one(cell) else cell
    if isinstance(listed, bytes) or not isinstance(listed, Iterable):
        raise InputError(f"its documents are strings or Documents, not {cell!r:.60}")
    return tuple(map(_source, listed))


def _source(document: Any) -> Source:
    if isinstance(document, Document):
        document = vars(document)
    if isinstance(document, str) or is_missing(document):
        return Source(text=well_formed(document) if isinstance(document, str) else "")
    if not isinstance(document, Mapping):
        raise InputError(f"a document is a string or a Document, not {document!r:.60}")
    if not isinstance(text := document.get("page_content"), str):
        return Source(text=json.dumps(_plain(document), ensure_ascii=False))
    named = {"id": document["id"]} if document.get("id") else {}
    metadata = _plain(named | dict(document.get("metadata") or {}))
    return Source(text=well_formed(text), metadata=metadata)


def _plain(value: Any) -> Any:
    """`value` as JSON data, so that a saved row comes back as it was."""

    def fallback(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    try:
        data = to_jsonable_python(
            value, fallback=fallback, bytes_mode="base64", inf_nan_mode="null"
        )
    except ValueError as error:
        raise InputError(
            f"a document or its metadata holds itself, or is nested too deeply ({error})"
        ) from None
    return json.loads(well_formed(json.dumps(data, ensure_ascii=False)))


def _is_one(value: Any) -> bool:
    return isinstance(value, str | Document | Mapping)


def _cells(documents: Any, rows: int) -> list[Any]:
    """One cell a row. A lone document serves all rows, and a lone row gets all documents."""
    if _is_one(documents):
        return [documents] * rows
    cells = list(in_order(documents, "documents"))
    if rows == 1 and all(map(_is_one, cells)):
        return [cells]
    if len(cells) != rows:
        raise InputError(
            f"`documents` takes a list for each of the {rows} prompts, but has {len(cells)} items. "
            f"To share one list among them, pass [documents] * {rows}."
        )
    return cells


def rows_with_documents(evidence: list[Evidence], documents: Any) -> list[Evidence]:
    """The rows with the caller's documents. Rows that were given the same list share it."""
    if documents is None:
        return evidence
    read: dict[int, tuple[Source, ...] | None] = {}

    def added(row: Evidence, cell: Any) -> Evidence:
        if id(cell) not in read:
            read[id(cell)] = with_documents(row, cell).documents
        return row.replace(documents=read[id(cell)])

    return each_row(added, evidence, _cells(documents, len(evidence)))


def stream_with_documents(prompts: Any, documents: Any) -> Iterable[Any] | AsyncIterable[Any]:
    """As `rows_with_documents`, for prompts that come one by one. A bad row fails only itself."""
    source = prompts if isinstance(prompts, AsyncIterable) else each_prompt(prompts)
    if documents is None:
        return source
    if isinstance(source, list | tuple) and isinstance(documents, list | tuple):
        documents = _cells(documents, len(source))
    return _zipped(source, documents)


async def _zipped(prompts: Any, documents: Any) -> AsyncIterator[Any]:
    cells = _each(documents, "documents")
    async for prompt in _each(prompts, "prompts"):
        try:
            if (cell := await anext(cells, _END)) is _END:
                raise InputError("`documents` ended before the prompts did")
            yield with_documents(open_evidence(prompt), cell)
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
