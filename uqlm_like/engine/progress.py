"""Progress bars for people who are watching, and for nobody else."""

import sys
from typing import Any

from tqdm import tqdm

_QUIET_SECONDS = 1.0


def _someone_is_watching() -> bool:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def progress_bar(total: int | None, show: bool | None) -> "tqdm[Any]":
    """With `show=None`, a bar appears on long work in a terminal or notebook."""
    automatic = show is None
    return tqdm(
        total=total,
        desc="Scoring",
        unit="prompt",
        disable=not (total != 1 and _someone_is_watching() if automatic else show),
        delay=_QUIET_SECONDS if automatic else 0,
        leave=not automatic,
        smoothing=0,
    )
