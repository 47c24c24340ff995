"""What an output file and its summary say of the fields of JSON, tool calls and code."""

import re
from collections import Counter
from typing import Any

from uqlm_like.row import Row

FIELD_COLUMNS = ("weakest_field", "fields")
"""An output file has these if any of its rows has fields. Ray's output always has them."""

_DOUBTFUL_BELOW = 0.5
_PATHS_KEPT, _PATHS_SHOWN, _PATH_WIDTH = 1000, 5, 80


def field_cells(row: Row) -> dict[str, Any]:
    judged = [field for field in row.fields if field.counts and field.confidence >= 0]
    weakest = min(judged, key=lambda field: field.confidence, default=None)
    return {
        "weakest_field": weakest.path if weakest and weakest.confidence < 1 else None,
        "fields": [dict(field) for field in row.fields] or None,
    }


class FieldCounts:
    """In how many rows each field is doubtful. The items of a list are counted together."""

    def __init__(self) -> None:
        self.rows = 0
        self._doubtful = Counter[str]()

    def add(self, row: Row) -> None:
        self.rows += bool(row.fields)
        doubtful = (f for f in row.fields if f.counts and f.confidence < _DOUBTFUL_BELOW)
        for path in {re.sub(r"\[\d+\]", "[*]", field.path[:_PATH_WIDTH]) for field in doubtful}:
            if path in self._doubtful or len(self._doubtful) < _PATHS_KEPT:
                self._doubtful[path] += 1

    def lines(self) -> list[str]:
        if not self._doubtful:
            return []
        commonest = sorted(self._doubtful.items(), key=lambda item: (-item[1], item[0]))
        return [f"Rows in which a field is below {_DOUBTFUL_BELOW}:"] + [
            f"{count:>10,}  {''.join(filter(str.isprintable, path))}"
            for path, count in commonest[:_PATHS_SHOWN]
        ]
