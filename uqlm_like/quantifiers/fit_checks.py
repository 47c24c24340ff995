"""Refusing a fit that cannot work, or whose probabilities would not hold for new rows."""

from collections.abc import Sequence

from uqlm_like.collectors.base import collectors_for
from uqlm_like.collectors.collecting import comparable
from uqlm_like.collectors.setup import Setup
from uqlm_like.errors import InputError, Unscorable
from uqlm_like.evidence import Evidence
from uqlm_like.learn.labels import check_seed
from uqlm_like.learn.thresholds import check_promise
from uqlm_like.needs import WHITE_BOX_NEEDS, Need
from uqlm_like.reuse import differences


def check_fit_options(
    budget: float | None, max_error: float | None, delta: float, calibration: str, seed: int
) -> None:
    from uqlm_like.learn.regression import check_method

    check_method(calibration)
    check_seed(seed)
    if max_error is not None:
        check_promise(max_error, delta)
    if budget is not None and not 0 <= budget < float("inf"):
        raise InputError(f"`budget` is a mean number of samples, at least 0, not {budget!r}.")


def check_collected_alike(rows: Sequence[Evidence], setup: Setup) -> None:
    """Raise unless the rows were collected as `setup` would collect new ones."""
    needs, kinds = setup.plan.needs, collectors_for(setup.plan.needs)
    answers = setup.settings.key(
        "system_prompt", *["top_k_logprobs"] * (Need.TOP_LOGPROBS in needs)
    )
    samples = setup.settings.key("system_prompt", "sampling_temperature")
    for row in rows:
        changed = differences(row.keys.get("answer", {}), answers)
        if Need.SAMPLES in needs:
            changed += differences(row.keys.get(Need.SAMPLES, {}), samples)
        changed += [n for kind in kinds for n in kind.differences(row, setup) if n != "version"]
        if not needs <= WHITE_BOX_NEEDS and _is_postprocessed_otherwise(row, setup):
            changed.append("postprocessor")
        if row.shape and (row.shape == "label") != bool(setup.settings.labels):
            changed += ["labels"] * (row.shape in ("label", "final_answer"))
        if (
            row.answer
            and not row.failures
            and bool(row.shape) != (setup.settings.compare == "auto")
        ):
            changed.insert(0, "compare")
        if changed:
            raise InputError(
                f"The rows were collected with another `{changed[0]}` than this ensemble has, so "
                "its probabilities would be off. Give the ensemble the same one."
            )


def _is_postprocessed_otherwise(row: Evidence, setup: Setup) -> bool:
    """A function is known only by what it does, so it is run again."""
    if row.answer is None or "answer" in row.failures:
        return False
    try:
        anew = comparable(row, setup.resources, anew=True)
    except Unscorable:
        return True
    pairs = zip((row.answer, *row.samples), (anew.answer, *anew.samples), strict=True)
    return any(new and old.compared_text != new.compared_text for old, new in pairs)
