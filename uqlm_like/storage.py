"""Writing files so that a failure loses nothing, and checking what a file says it is."""

import contextlib
import json
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from uqlm_like.errors import InputError

PathLike = str | os.PathLike[str]
R = TypeVar("R", bound=BaseModel)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".{uuid.uuid4().hex[:12]}.unfinished{target.suffix}")
    try:
        # The file to be replaced may be private, so until the end only its owner can read this.
        unfinished.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield unfinished
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            _copy_permissions(target, unfinished)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def _copy_permissions(source: Path, copy: Path) -> None:
    wanted = source.stat()
    mode = wanted.st_mode
    if wanted.st_gid != copy.stat().st_gid:
        try:
            os.chown(copy, -1, wanted.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG  # those rights were meant for another group
    copy.chmod(mode)


def read_versioned(text: str | bytes, kind: str, newest: int, path: PathLike) -> dict[str, Any]:
    """The JSON object in `text`, once its `format` is `kind` and its `version` one that we know."""
    try:
        content = json.loads(text)
    except ValueError:
        content = None
    if not isinstance(content, dict) or content.get("format") != kind:
        found = content.get("format") if isinstance(content, dict) else None
        actual = f"; it is a {found} file" if found else ""
        raise InputError(f"{path} is not a whole {kind} file{actual}.")
    if content.get("version") not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {content.get('version')}, and this release reads up to "
            f"{newest}. Upgrade uqlm_like to open it."
        )
    return content


def write_record(record: BaseModel, path: PathLike) -> None:
    with replacing(path) as unfinished:
        unfinished.write_text(record.model_dump_json(indent=1), encoding="utf-8")


def read_record(record_type: type[R], kind: str, newest: int, path: PathLike) -> R:
    """The record in a JSON file whose `format` is `kind`."""
    content = read_versioned(Path(path).expanduser().read_bytes(), kind, newest, path)
    try:
        return record_type.model_validate(content)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged at `{place}`. {first['msg']}.") from None
