"""Other models' answers in an input's columns, and how often peers agreed in a job."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from uqlm_like.batch.cells import is_blank, read_structure
from uqlm_like.batch.readers import TableFile
from uqlm_like.errors import InputError
from uqlm_like.row import Row

PEER_RESPONSES = "peer_responses"


@dataclass(frozen=True)
class PeerColumns:
    listed: str | None = None
    """A column with all of a row's peers, as a list or as an object by name."""
    single: tuple[str, ...] = ()
    """Columns with one peer each, which is named after its column."""
    names: tuple[str, ...] = ()
    """Whose answers the lists hold, where a fitted ensemble says so."""

    @classmethod
    def of(
        cls, table: TableFile, chosen: Sequence[str], names: Sequence[str] | None, response: str
    ) -> "PeerColumns":
        """Without `names`, a column is not read merely for having the usual name."""
        usual = table.find(PEER_RESPONSES)
        if not chosen:
            return cls() if names is None else cls(usual, names=tuple(names))
        columns = list(dict.fromkeys(table.require(c, option="--peer-column") for c in chosen))
        if response in columns:
            raise InputError(f"{response!r} has the answers, and cannot also be a --peer-column.")
        # Where the model answers with a list, a peer's list is one answer too.
        may_list = [] if _has_lists(table, response) else columns
        lists = [c for c in columns if c == usual or (c in may_list and _has_lists(table, c))]
        if len(lists) > 1:
            raise InputError(f"Give one --peer-column of lists, not {lists[0]!r} and {lists[1]!r}.")
        single = tuple(column for column in columns if column not in lists)
        return cls(next(iter(lists), None), single, tuple(names or ()))

    @property
    def all(self) -> tuple[str, ...]:
        return (self.listed, *self.single) if self.listed else self.single


def _has_lists(table: TableFile, column: str) -> bool:
    first = next((row[column] for row in table if not is_blank(row[column])), None)
    cell = read_structure(first)
    return isinstance(cell, list | tuple) or bool(getattr(cell, "ndim", 0))


class PeerCounts:
    """What each peer said of a job's answers."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, row: Row) -> None:
        for peer in row.peers:
            self._counts[peer.name][peer.stance] += 1

    def lines(self) -> list[str]:
        return [
            f"{'' if place else 'Peers:':12}{name!r} "
            + ", ".join(f"{stance} {count:,}" for stance, count in sorted(counts.items()))
            for place, (name, counts) in enumerate(self._counts.items())
        ]
