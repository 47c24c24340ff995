"""One log record and one OpenTelemetry event for each decision. Neither holds a user's text."""

import contextlib
import functools
import importlib
import logging
import warnings
from typing import Any

import uqlm_like
from uqlm_like.errors import describe
from uqlm_like.guardrail.admission import OverloadedError
from uqlm_like.guardrail.decision import Decision, ScoredAnswer
from uqlm_like.guardrail.report import report_on

log = logging.getLogger("uqlm_like.guardrail")

# The report's other keys can hold words of the answer, such as the names of its JSON fields.
_REPORTED = ("decision", "confidence", "threshold", "scores", "num_samples", "error")
_SHOWN = ("decision", "confidence", "threshold", "seconds", "error")


def record_decision(answer: ScoredAnswer, decision: Decision, context: dict[str, Any]) -> None:
    """`context` says which call this was, and how long it took."""
    report = report_on(answer, decision)
    is_unscored = report["confidence"] is None and decision != "unchecked"
    error_type = "timeout" if answer.is_late else "unscored" if is_unscored else None
    record = {name: report[name] for name in _REPORTED} | context
    # After a semicolon, a reason may go on to list what the answer holds.
    record["error"] = report["error"] and report["error"].partition(";")[0]
    record |= {"error_type": error_type, "model": answer.row.evidence.model}
    record["response_id"] = answer.message.response_metadata.get("id") or answer.message.id
    _emit(record)
    if answer.row.error != record["error"]:
        log.debug("The whole error, which may quote the answer: %s", answer.row.error)


def record_overload(error: OverloadedError, context: dict[str, Any]) -> None:
    record = dict.fromkeys((*_REPORTED, "model", "response_id")) | context
    _emit(record | {"decision": "overloaded", "error": str(error), "error_type": "overloaded"})


def _emit(record: dict[str, Any]) -> None:
    level = logging.WARNING if record["error_type"] else logging.INFO
    if log.isEnabledFor(level):
        line = " ".join(f"{k}={_shown(record[k])}" for k in _SHOWN if record[k] is not None)
        log.log(level, "%s", line, extra={"uq": record})
    if (events := event_logger()) is not None:
        try:
            events.emit(event_name="gen_ai.evaluation.result", attributes=_attributes(record))
        except Exception as error:  # an old or broken exporter must not cost the user the answer
            warnings.warn(f"No OpenTelemetry event was sent. {describe(error)}", stacklevel=1)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f'"{value}"' if " " in str(value) else str(value)


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    """The attributes that the GenAI semantic conventions give this event, then our own."""
    attributes = {
        "gen_ai.evaluation.name": "uqlm_like.confidence",
        "gen_ai.evaluation.score.value": record["confidence"],
        "gen_ai.evaluation.score.label": record["decision"],
        "gen_ai.evaluation.explanation": record["error"],
        "gen_ai.response.id": record["response_id"],
        "gen_ai.request.model": record["model"],
        "error.type": record["error_type"],
        **{f"uqlm_like.{name}": record[name] for name in ("threshold", "num_samples", "run_id")},
        **{f"uqlm_like.score.{name}": score for name, score in (record["scores"] or {}).items()},
    }
    return {name: value for name, value in attributes.items() if value is not None}


@functools.cache
def event_logger() -> Any:
    """It follows the application's logger provider, also one that is set later."""
    for module in ("opentelemetry.logs", "opentelemetry._logs"):  # it was renamed in 1.46
        with contextlib.suppress(ImportError):
            return importlib.import_module(module).get_logger("uqlm_like", uqlm_like.__version__)
    return None
