"""Seeing a run through to its result."""

import contextlib
from collections.abc import Callable

from uqlm_like.engine.progress import progress_bar
from uqlm_like.engine.run import Run
from uqlm_like.evidence import Evidence
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.storage import PathLike

OnRow = Callable[[Row], object]


async def gather_result(
    run: Run,
    evidence: list[Evidence],
    show_progress: bool | None,
    on_row: OnRow | None,
    checkpoint: PathLike | None,
    amend: Callable[[Row], Row] | None = None,
) -> UQResult:
    """All the rows. Whatever ends the run early carries the finished ones."""
    finished: list[Row] = []
    if not evidence:
        return run.result(finished)
    if checkpoint is None:
        source = run.rows(evidence)
    else:
        from uqlm_like.engine.checkpoint import checkpointed_rows

        source = checkpointed_rows(run, evidence, checkpoint)
    try:
        with progress_bar(len(evidence), show_progress) as bar:
            async with contextlib.aclosing(source) as rows:
                async for row in rows:
                    row = amend(row) if amend else row
                    finished.append(row)
                    bar.update()
                    if on_row:
                        on_row(row)
    except BaseException as error:
        run.result(finished).attach_to(error)
        raise
    return run.result(finished)
