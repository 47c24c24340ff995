"""Saving a document's text once, however many rows of a result have it."""

from collections.abc import Callable, Iterable, Iterator

from uqlm_like.errors import InputError
from uqlm_like.evidence import Source
from uqlm_like.row import Row
from uqlm_like.storage import PathLike


def _mapped(rows: Iterable[Row], change: Callable[[Source], Source]) -> Iterator[Row]:
    for row in rows:
        if documents := row.evidence.documents:
            changed = row.evidence.replace(documents=tuple(map(change, documents)))
            yield row.replace(evidence=changed)
        else:
            yield row


def each_document_once(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, with a number in the place of each text that came before."""
    numbers: dict[str, int] = {}

    def shortened(source: Source) -> Source:
        if source.text in numbers:
            return source.replace(text="", repeats=numbers[source.text])
        numbers[source.text] = len(numbers)
        return source

    return _mapped(rows, shortened)


def with_documents_restored(rows: Iterable[Row], path: PathLike) -> Iterator[Row]:
    """The reverse of `each_document_once`, for the rows of the file at `path`."""
    texts: list[str] = []

    def restored(source: Source) -> Source:
        if source.repeats is None:
            texts.append(source.text)
            return source
        if not 0 <= source.repeats < len(texts):
            raise InputError(f"{path} is damaged: a row refers to a document that it lacks.")
        return source.replace(text=texts[source.repeats], repeats=None)

    return _mapped(rows, restored)
