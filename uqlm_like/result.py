"""`UQResult`: the rows of a run."""

import contextlib
import gc
import heapq
import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from pydantic import ValidationError

from uqlm_like.errors import InputError
from uqlm_like.migrations import format_1_options, with_format_1_keys
from uqlm_like.row import Row
from uqlm_like.scorers.columns import columns_for
from uqlm_like.settings import Settings
from uqlm_like.shared_documents import each_document_once, with_documents_restored
from uqlm_like.storage import PathLike, read_versioned, replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMAT, _VERSION = "uqlm_like result", 2
_REFINED_SPAN = ("refined_start", "refined_end")


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching millions of new objects for some takes most of a load."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _comparable(metadata: dict[str, Any], key: str) -> object:
    """A result that was saved before an option existed had that option's default."""
    value = metadata.get(key) or None
    return Settings.model_validate(value) if value and key == "settings" else value


class UQResult(Sequence[Row]):
    """One row a prompt, in the prompts' order."""

    def __init__(
        self,
        rows: Iterable[Row],
        scorers: Iterable[str] = (),
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self.rows = tuple(rows)
        self.scorers = tuple(
            dict.fromkeys([*scorers, *(n for row in self.rows for n in row.scores)])
        )
        """The names of the score columns."""
        self.metadata = metadata or {}
        """The settings that the rows were collected with."""

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    @overload
    def __getitem__(self, which: int) -> Row: ...
    @overload
    def __getitem__(self, which: slice | Iterable[bool] | Iterable[int]) -> "UQResult": ...
    def __getitem__(self, which: Any) -> "Row | UQResult":
        """A row by position; or a result by slice, list of positions, or mask of booleans."""
        if isinstance(which, slice):
            return self._with(self.rows[which])
        if isinstance(which, str):
            raise InputError(
                f"A result is indexed by position. For a column, use to_df()[{which!r}]."
            )
        if not isinstance(which, Iterable):
            row: Row = self.rows[which]
            return row
        picks = which.tolist() if hasattr(which, "tolist") else list(which)
        if not picks or not all(type(pick).__name__ == "bool" for pick in picks):
            return self._with(self.rows[position] for position in picks)
        if len(picks) != len(self):
            raise InputError(f"The mask has {len(picks)} values for {len(self)} rows.")
        return self._with(itertools.compress(self.rows, picks))

    def _with(self, rows: Iterable[Row]) -> "UQResult":
        return UQResult(rows, self.scorers, self.metadata)

    def filter(self, keep: Callable[[Row], object]) -> "UQResult":
        """The rows for which `keep(row)` is true."""
        return self._with(row for row in self.rows if keep(row))

    def least_confident(self, count: int = 10) -> "UQResult":
        """The rows to look at first: unscored ones, then by rising confidence."""

        def standing(row: Row) -> float:
            return -1 if math.isnan(row.confidence) else row.confidence

        return self._with(heapq.nsmallest(count, self.rows, key=standing))

    @classmethod
    def concat(cls, results: Iterable["UQResult"]) -> "UQResult":
        """The rows of several results, which must have been collected with the same settings."""
        parts = list(results)
        filled = [part for part in parts if part] or parts
        for part in filled:
            for key in part.metadata.keys() | filled[0].metadata.keys():
                if _comparable(part.metadata, key) != _comparable(filled[0].metadata, key):
                    raise InputError(
                        f"These results differ in their {key}, so their scores do not compare. "
                        "To see them side by side, concatenate their to_df() tables."
                    )
        rows = (row for part in parts for row in part)
        scorers = (name for part in parts for name in part.scorers)
        return cls(rows, scorers, filled[0].metadata if filled else None)

    def __add__(self, other: "UQResult") -> "UQResult":
        return UQResult.concat([self, other]) if isinstance(other, UQResult) else NotImplemented

    def attach_to(self, error: BaseException) -> None:
        """Hand these rows to whoever catches `error`, as its `partial_result`."""
        vars(error)["partial_result"] = self
        if self:
            error.add_note(f"{len(self)} finished rows are in this error's partial_result.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UQResult) and vars(self) == vars(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        errors = sum(row.error is not None for row in self.rows)
        return f"UQResult({len(self)} rows, {errors} with errors, scorers={list(self.scorers)})"

    def _repr_html_(self) -> str:
        from uqlm_like.display import result_html

        return result_html(self.rows)

    def to_df(self) -> "pd.DataFrame":
        """One row a prompt: the answer, `confidence`, a column a scorer, the cost and any error."""
        import pandas as pd

        columns = columns_for(
            self.scorers,
            is_refined=any(row.refined for row in self.rows),
            has_peers=any(row.evidence.peers for row in self.rows),
        )

        def column(name: str) -> list[Any]:
            if name in self.scorers:
                return [row.scores.get(name, math.nan) for row in self.rows]
            return list(map(attrgetter(name), self.rows))

        with _collector_paused():
            table = {name: column(name) for name in columns} if self.rows else None
            return pd.DataFrame(table, columns=columns)

    def claims_df(self) -> "pd.DataFrame":
        """One row a claim. `row` is its answer's place in `to_df()`."""
        import pandas as pd

        if self.rows and not any(
            row.claims or row.evidence.has("claims") or row.error for row in self.rows
        ):
            raise InputError(
                "These answers were not split into claims. Use LongTextUQ or GroundedUQ."
            )
        records: list[dict[str, Any]] = [
            {"row": place, "prompt": row.prompt, "claim": claim.text, **vars(claim), **claim.scores}
            | dict(
                zip(_REFINED_SPAN, row.refined.span_of(own) if row.refined else (), strict=False)
            )
            for place, row in enumerate(self.rows)
            for own, claim in enumerate(row.claims)
        ]
        scores = dict.fromkeys(name for record in records for name in record["scores"])
        columns = ["row", "prompt", "claim", "confidence", *scores, "start", "end", "removed"]
        if any(row.refined for row in self.rows):
            columns += _REFINED_SPAN
        if any(row.evidence.source_checks is not None for row in self.rows):
            columns += ["verdict", "document", "metadata", "passage"]
        positions = {"start", "end", "document", *_REFINED_SPAN}.intersection(columns)
        return pd.DataFrame(records, columns=columns).astype(dict.fromkeys(positions, "Int64"))

    def fields_df(self) -> "pd.DataFrame":
        """One row a field of JSON or a tool call. `row` is its answer's place in `to_df()`."""
        import pandas as pd

        if self.rows and not any(row.evidence.shape or row.error for row in self.rows):
            raise InputError(
                'These answers were compared whole. For their fields, rescore with compare="auto".'
            )
        places = [place for place, row in enumerate(self.rows) for _ in row.fields]
        fields = [field for row in self.rows for field in row.fields]
        # As objects, 7 stays an integer beside 7.5, and None does not become NaN.
        types = {"path": str, "value": object, "confidence": float, "alternatives": object}
        columns = {
            name: pd.Series([getattr(field, name) for field in fields], dtype=dtype)
            for name, dtype in (types | {"counts": bool, "is_missing": bool}).items()
        }
        return pd.DataFrame({"row": pd.Series(places, dtype=int), **columns})

    def save(self, path: PathLike) -> None:
        """Write everything, evidence included, as JSON Lines: a header, then a line a row."""
        header = {
            "format": _FORMAT,
            "version": _VERSION,
            "rows": len(self),
            "scorers": self.scorers,
            "metadata": self.metadata,
        }
        with (
            replacing(path) as unfinished,
            unfinished.open("w", encoding="utf-8", newline="\n") as file,
        ):
            file.write(json.dumps(header) + "\n")
            rows = each_document_once(self.rows)
            file.writelines(row.model_dump_json(exclude_defaults=True) + "\n" for row in rows)

    @classmethod
    def load(cls, path: PathLike) -> "UQResult":
        """Read what `save` wrote."""
        rows = []
        with Path(path).expanduser().open("rb") as file, _collector_paused():
            header = read_versioned(file.readline(), _FORMAT, _VERSION, path)
            for number, line in enumerate(file, 2):
                try:
                    if line.strip():
                        rows.append(Row.model_validate_json(line))
                except ValidationError as invalid:
                    problem = invalid.errors()[0]["msg"]
                    raise InputError(f"{path} is damaged at line {number}. {problem}.") from None
        if len(rows) != header["rows"]:
            raise InputError(f"{path} is damaged: it has {len(rows)} of its {header['rows']} rows.")
        if header["version"] == 1:
            options = format_1_options(header["metadata"])
            rows = [row.replace(evidence=with_format_1_keys(row.evidence, options)) for row in rows]
        return cls(with_documents_restored(rows, path), header["scorers"], header["metadata"])
