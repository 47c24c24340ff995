"""An output file, which is replaced only if it is the job's own."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uqlm_like.engine.checkpoint_file import Checkpoint
from uqlm_like.errors import InputError
from uqlm_like.storage import replacing


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Destination:
    """The checkpoint notes the digest of what was written, so an edited output is not the job's."""

    path: Path
    checkpoint_path: Path
    overwrite: bool = False
    """Whether another job's output and checkpoint may go."""
    update: bool = False
    """Whether to carry on from a checkpoint of other input or scorers, as far as it applies."""

    def check(self, checkpoint: Checkpoint | None) -> None:
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"The output {self.path} exists and is not a file.")
        if self.overwrite or not self.path.exists():
            return
        if checkpoint is None or file_digest(self.path) not in (checkpoint.note("outputs") or ()):
            raise InputError(
                f"{self.path} exists, and is not as this job wrote it. Name another output, or "
                "replace it with --overwrite."
            )

    @staticmethod
    def disown(checkpoint: Checkpoint) -> None:
        checkpoint.write_note("outputs", [])

    def clear_leftover(self, checkpoint: Checkpoint) -> None:
        """Remove the half of a file that a killed run left."""
        if ".unfinished" in (name := checkpoint.note("unfinished") or ""):
            self.path.resolve().with_name(name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def writing(self, checkpoint: Checkpoint) -> Iterator[Path]:
        with replacing(self.path) as unfinished:
            checkpoint.write_note("unfinished", unfinished.name)
            yield unfinished
            self.check(checkpoint)  # someone may have saved a file there while the job ran
            # Noted before the move and beside the old digest, a kill finds either file known.
            earlier = checkpoint.note("outputs") or []
            checkpoint.write_note("outputs", sorted({*earlier, file_digest(unfinished)}))
