"""A job's input: every row checked before the job starts, and the same each time it is read."""

import hashlib
from collections.abc import Hashable, Iterator
from typing import Any

from uqlm_like.batch.cells import is_blank
from uqlm_like.batch.layout import Layout
from uqlm_like.batch.readers import TableFile
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need


class Input:
    """Iterating gives what a run takes, an item a row."""

    def __init__(self, table: TableFile, layout: Layout) -> None:
        if not len(table):
            raise InputError(f"{table.path} has no rows.")
        self.table, self.layout = table.with_text_in(layout.text_columns), layout
        self.digest: str | None = None
        kinds: dict[Hashable, Evidence] = {}
        empty = absent = 0
        for place, row in self._located():
            if singles := layout.singles_in(row):
                empty += sum(map(is_blank, singles))
                absent += len(layout.single_samples) - len(singles)
            try:
                item = layout.item(row)
            except InputError as problem:
                raise InputError(f"{table.path}: {place} cannot be used: {problem}.") from None
            if layout.response and isinstance(item, Evidence):
                kinds.setdefault(_kind(item), item)
        self.examples = list(kinds.values())
        """One row for each mix of given evidence, which is enough to plan a run on."""
        self.warnings = list(table.warnings)
        if layout.prompt:
            self.warnings += self.table.warn_if_numbers(layout.prompt)
        if empty:
            self.warnings.append(
                f"Blank samples that count as empty answers: {empty:,}. If some rows merely have "
                "fewer samples, give each row a list of them in a column 'samples'."
            )
        if absent:
            self.warnings.append(f"Blank samples that were left out: {absent:,}.")

    def _located(self) -> Iterator[tuple[str, dict[str, Any]]]:
        # Results meet their rows by position, so an edit midway would give a row another's score.
        columns = repr(self.layout) + (self.layout.documents or "") + "".join(self.layout.peers.all)
        content, count = hashlib.sha256(columns.encode()), 0
        for count, (place, row) in enumerate(self.table.located(), 1):
            if count > len(self.table):
                break
            content.update(repr(row).encode())
            yield place, row
        self.digest = self.digest or content.hexdigest()
        if (count, content.hexdigest()) != (len(self.table), self.digest):
            raise InputError(
                f"{self.table.path} changed while the job ran. Run it again with --update to keep "
                "what was paid for."
            )

    def rows(self) -> Iterator[dict[str, Any]]:
        return (row for _, row in self._located())

    def __iter__(self) -> Iterator[Any]:
        return map(self.layout.item, self.rows())

    def __len__(self) -> int:
        return len(self.table)


def _kind(row: Evidence) -> Hashable:
    is_answered = row.answer is not None and not row.answer.is_blank
    references = len(row.samples), tuple(row.peers or ())
    return bool(row.prompt or row.messages), is_answered, references, *map(row.has, Need)
