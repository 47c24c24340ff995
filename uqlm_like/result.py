"""`UQResult`: the rows of a run."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from pydantic import ValidationError

from uqlm_like.errors import InputError
from uqlm_like.row import Row
from uqlm_like.scorers.base import LEADING_COLUMNS, TRAILING_COLUMNS
from uqlm_like.storage import PathLike, read_versioned, replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMAT, _VERSION = "uqlm_like result", 1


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
    def __getitem__(self, position: int) -> Row: ...
    @overload
    def __getitem__(self, position: slice) -> "UQResult": ...
    def __getitem__(self, position: int | slice) -> "Row | UQResult":
        if isinstance(position, slice):
            return UQResult(self.rows[position], self.scorers, self.metadata)
        return self.rows[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UQResult) and vars(self) == vars(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        errors = sum(row.error is not None for row in self.rows)
        return f"UQResult({len(self)} rows, {errors} with errors, scorers={list(self.scorers)})"

    def to_df(self) -> "pd.DataFrame":
        """One row a prompt: the answer, `confidence`, a column a scorer, the cost and any error."""
        import pandas as pd

        columns = [*LEADING_COLUMNS, *self.scorers, *TRAILING_COLUMNS]
        return pd.DataFrame([row.to_dict() for row in self.rows], columns=columns)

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
            file.writelines(row.model_dump_json(exclude_defaults=True) + "\n" for row in self.rows)

    @classmethod
    def load(cls, path: PathLike) -> "UQResult":
        """Read what `save` wrote."""
        rows = []
        with Path(path).expanduser().open("rb") as file:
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
        return cls(rows, header["scorers"], header["metadata"])
