"""The comparison that stored work was made with, which it keeps unless the user names another."""

from collections.abc import Iterable
from pathlib import Path

from uqlm_like.engine.provenance import Provenance
from uqlm_like.row import Row
from uqlm_like.settings import Compare
from uqlm_like.storage import PathLike


def comparison_of(rows: Iterable[object]) -> tuple[Compare | None, tuple[str, ...]]:
    """The comparison and the labels of a result, or of some of its rows. None if they show none."""
    if origin := Provenance.of(rows):
        return origin.settings.compare, origin.settings.labels
    for row in rows:
        if isinstance(row, Row) and row.evidence.answer and "answer" not in row.evidence.failures:
            return ("auto" if row.evidence.shape else "whole"), tuple(row.label_probabilities)
    return None, ()


def comparison_in(path: PathLike) -> Compare | None:
    """The comparison of a checkpoint's rows. None if it has none yet."""
    from uqlm_like.engine.checkpoint_file import Checkpoint

    if not Path(path).expanduser().exists():
        return None
    with Checkpoint(path) as checkpoint:
        if checkpoint.is_empty:
            return None
        # A job leaves out the settings that have the value that older files meant.
        return "auto" if "compare" in checkpoint.note("job") else "whole"
