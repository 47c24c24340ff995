"""The checkpoint on disk: one SQLite database, which one job holds at a time.

SQLite gives what a resume needs: a write is whole or absent after a kill or on a full disk, any
row is found without the others in memory, and its lock ends with the process.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from uqlm_like.errors import InputError, UQError
from uqlm_like.evidence import Evidence
from uqlm_like.storage import PathLike, read_versioned

_FORMAT, _VERSION = "uqlm_like checkpoint", 2
_TABLES = (
    "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, position INTEGER UNIQUE, input BLOB NOT NULL,"
    " evidence TEXT NOT NULL)",
)
# The nth row with some input takes the nth evidence for it, so repeated prompts stay apart.
_MOVE = """
UPDATE rows SET position = new.position
FROM (SELECT id, input, row_number() OVER (PARTITION BY input ORDER BY id) AS nth FROM rows) AS old
JOIN (
    SELECT position, input, row_number() OVER (PARTITION BY input ORDER BY position) AS nth
    FROM inputs
) AS new USING (input, nth)
WHERE rows.id = old.id
"""


class CheckpointMismatch(InputError):
    """A checkpoint holds the work of another job."""

    def __init__(self, path: Path, change: str, *, is_usable: bool) -> None:
        self.path, self.change = path, change
        self.is_usable = is_usable
        """Whether its evidence would still be right, once the change is allowed."""
        keep = "To keep what still applies, call Checkpoint(path).allow_changes(). " * is_usable
        super().__init__(
            f"The checkpoint {path} is of another job: {change}. {keep}"
            "To start anew, delete it or name another file."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


class Checkpoint:
    """Each row's evidence, and notes about the job. It is open and locked inside `with`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def __enter__(self) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # It holds the prompts and answers, which may come from a private file or go to one.
        with contextlib.suppress(OSError):  # it exists, or SQLite explains why it cannot
            self.path.touch(0o600, exist_ok=False)
        with self._explained():
            self._db = sqlite3.connect(
                self.path.absolute(), timeout=0, isolation_level=None, check_same_thread=False
            )
        try:
            self._lock_and_check()
        except BaseException:
            self._db.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def _lock_and_check(self) -> None:
        self._execute("PRAGMA locking_mode = EXCLUSIVE")
        with self._transaction():
            tables = self._execute("SELECT group_concat(name) FROM sqlite_master")[0]
            if tables is None:
                for table in _TABLES:
                    self._execute(table)
                self.write_note("header", {"format": _FORMAT, "version": _VERSION})
            header = None
            if tables is None or "notes" in tables.split(","):
                header = self.note("header")
            read_versioned(json.dumps(header), _FORMAT, _VERSION, self.path)
        # A write then survives the process without waiting for the disk.
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = NORMAL")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise InputError(
                    f"The checkpoint {self.path} is in use by another run. Wait for that to end, "
                    "or stop it."
                ) from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise InputError(
                    f"{self.path} is not a whole {_FORMAT} file. Move it, or name another."
                ) from None
            is_full = code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
            advice = " If the disk is full, make room and run the job again: it carries on."
            raise UQError(
                f"Cannot write the checkpoint {self.path}: {error}.{advice * is_full}"
            ) from error

    def _execute(self, statement: str, *values: Any) -> Any:
        with self._explained():
            return self._db.execute(statement, values).fetchone()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._db.in_transaction:
            with self._explained():
                yield
            return
        self._execute("BEGIN EXCLUSIVE")
        with self._explained(), self._db:
            yield

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Whatever is changed inside is undone."""
        with self._transaction():
            yield
            self._db.rollback()

    def note(self, name: str) -> Any:
        found = self._execute("SELECT value FROM notes WHERE name = ?", name)
        return found and json.loads(found[0])

    def write_note(self, name: str, value: Any) -> None:
        self._execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, json.dumps(value))

    @property
    def is_empty(self) -> bool:
        return self._execute("SELECT 1 FROM rows LIMIT 1") is None

    @property
    def requests(self) -> int:
        """How many answered requests the rows' evidence took."""
        total = "SELECT total(json_extract(evidence, '$.usage.requests')) FROM rows"
        return int(self._execute(f"{total} WHERE position IS NOT NULL")[0])

    def input_at(self, position: int) -> bytes | None:
        """The digest of the input whose evidence is kept for that position."""
        found = self._execute("SELECT input FROM rows WHERE position = ?", position)
        return found[0] if found else None

    def load(self, position: int) -> Evidence:
        [text] = self._execute("SELECT evidence FROM rows WHERE position = ?", position)
        try:
            return Evidence.model_validate_json(text)
        except ValidationError as invalid:
            problem = invalid.errors()[0]["msg"]
            raise InputError(f"{self.path} is damaged at row {position + 1}. {problem}.") from None

    def save(self, position: int, input_digest: bytes, evidence: Evidence) -> None:
        self._execute(
            "INSERT INTO rows (position, input, evidence) VALUES (?, ?, ?)"
            " ON CONFLICT (position) DO UPDATE SET evidence = excluded.evidence",
            position,
            input_digest,
            evidence.model_dump_json(exclude_defaults=True),
        )

    def realign(self, input_digests: Iterable[bytes | None]) -> None:
        """Move evidence to where its input now stands. That of absent inputs is kept aside."""
        with self._transaction():
            self._db.execute("CREATE TEMP TABLE inputs (position INTEGER PRIMARY KEY, input BLOB)")
            self._db.executemany("INSERT INTO inputs VALUES (?, ?)", enumerate(input_digests))
            self._db.execute("UPDATE rows SET position = NULL")
            self._db.execute(_MOVE)
            self._db.execute("DROP TABLE inputs")

    def belong_to(self, job: Any) -> None:
        """Record the job's signature. The rows that it saves are in the newest format."""
        self.write_note("header", {"format": _FORMAT, "version": _VERSION})
        self.write_note("job", job)
        self.write_note("changes allowed", False)

    def discard_rows(self) -> None:
        self._execute("DELETE FROM rows")

    def allow_changes(self, allowed: bool = True) -> None:
        """Let the next run have other rows, scorers, postprocessor or address, or more samples.

        It keeps the evidence of each prompt that it still has. Other changes stay refused.
        """
        with self:
            self.write_note("changes allowed", allowed)
