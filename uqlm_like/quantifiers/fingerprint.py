"""Describing a job, so that a checkpoint can tell whether it is the same one and what differs.

Texts are reduced to digests, since any of them could be a key.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import json
import re
import types
from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from uqlm_like.evidence import WHITE_BOX_NEEDS, Need
from uqlm_like.llm.client import Endpoint
from uqlm_like.text import digest

if TYPE_CHECKING:
    from uqlm_like.quantifiers.engine import Run

Fingerprint = dict[str, Any]

# Options that bear on how a model is reached and not on what it says, and those that we set.
_NOT_THE_MODEL = re.compile(
    r"key|secret|password|credential|auth|(?:^|_)token$|header|organization|timeout|retr(?:y|ies)"
    r"|client|proxy|callback|cache(?!d_content)|verbose|stream|limiter|keep_alive|on_init|socket"
    r"|^(?:name|tags|metadata|profile|device|temperature|n|logprobs|top_logprobs)$",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(?:url|api_base|endpoint)$")
_NESTED_OPTIONS = ("extra_body", "model_kwargs")
_USUAL_OPTION = re.compile(
    "|".join((r"max_\w*(?:tokens|length)|\w+_penalty|seed|stop|top_k|top_p", *_NESTED_OPTIONS))
)
_INTEGRATION = re.compile(r"langchain_(?!core)")
_DIGEST_MARK = "#"
_DEEPEST = 12


def fingerprint(run: Run) -> Fingerprint:
    """All that decides what a run collects. Weights are left out: rows are scored anew."""
    collector = run.collector
    parts = {
        **collector.settings.model_dump(exclude_defaults=True),
        **{f.name: getattr(run.plan, f.name) for f in dataclasses.fields(run.plan)},
        "postprocessor": collector.postprocessor,
    }
    found: Fingerprint = {"scorers": sorted(scorer.name for scorer in run.scoring.scorers)}
    for place, endpoint in enumerate(run.endpoints):
        found |= model_fingerprint(f"fallback {place}" if place else "model", endpoint)
    if isinstance(collector.nli, Endpoint):
        found |= model_fingerprint("nli", collector.nli)
    elif collector.nli is not None:
        found["nli"] = type(collector.nli).__qualname__
    if collector.splitter:
        found |= model_fingerprint("claim_decomposition_llm", collector.splitter)
    found |= {f"judge {name}": collector.seats[name].signature for name in run.plan.judges}
    return found | {name: _short(value) for name, value in parts.items()}


def changed(before: Fingerprint, now: Fingerprint) -> list[str]:
    return [name for name in now | before if before.get(name) != now.get(name)]


def spoils_evidence(name: str, before: Fingerprint, now: Fingerprint) -> bool:
    """Whether, after a change to that part, old rows would be scored otherwise than new ones."""
    if name == "input" or name.endswith(" address") or name.startswith("judge"):
        return False
    if now.get("rule"):  # under adaptive sampling, the scores decide what is collected
        return True
    if name in ("needs", "wants"):
        # Logprobs cannot be added to an answer, and those of samples change semantic entropy.
        old, new = (WHITE_BOX_NEEDS & {*job["needs"], *job["wants"]} for job in (before, now))
        return bool(new - old) or Need.SAMPLE_LOGPROBS in old - new
    if name == "num_samples":
        return bool(now[name] < before[name])
    return name not in ("scorers", "postprocessor", "length_normalize", "ensemble")


def in_words(names: Sequence[str], before: Fingerprint, now: Fingerprint) -> str:
    def one(name: str) -> str:
        old, new = (json.dumps(values.get(name)) for values in (before, now))
        if f'"{_DIGEST_MARK}' in old + new:
            return f"{name} changed"
        return f"{name} changed from {old} to {new}".replace(" null", " none")

    if "scorers" in names:  # the rest follows from them
        names = [name for name in names if name not in ("needs", "wants")]
    return "; ".join(map(one, names[:4]))


def model_fingerprint(role: str, endpoint: Endpoint) -> Fingerprint:
    model = endpoint.route.model
    kind = type(model)
    options: dict[str, Any] = {}
    # Some models identify themselves by nothing, so fields are read too: all of an integration's,
    # and the texts and usual options of another class, which may keep counters in the rest.
    is_integration = any(_INTEGRATION.match(base.__module__) for base in kind.__mro__)
    for name, field in kind.model_fields.items():
        value = vars(model).get(name)
        is_read = is_integration or isinstance(value, str) or _USUAL_OPTION.fullmatch(name)
        if is_read and _is_data(value) and value != field.default:
            options[name] = value
    with contextlib.suppress(Exception):  # a property of someone else's class
        options |= model._identifying_params
    options |= endpoint.route.options
    for nested in _NESTED_OPTIONS:
        options |= {f"{nested}.{k}": v for k, v in (options.pop(nested, None) or {}).items()}
    found = {role: f"{kind.__name__} {endpoint.name}"}
    for name, value in options.items():
        is_unset = value is None or (isinstance(value, dict | list) and not value)
        is_name = isinstance(value, str) and value == endpoint.name
        if is_unset or is_name or _NOT_THE_MODEL.search(name.rpartition(".")[2]):
            continue
        if _ADDRESS.search(name) and isinstance(value, str):
            parts = urlsplit(value)
            found[f"{role} address"] = _short(
                parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")
            )
        else:
            found[f"{role} option {name}"] = _short(value)
    return found


def _is_data(value: object) -> bool:
    return isinstance(value, str | int | float | list | tuple | dict | type | enum.Enum)


def _short(value: object) -> Any:
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, str | tuple) and not value:
        return None
    if isinstance(value, Set) and all(isinstance(item, enum.StrEnum) for item in value):
        return sorted(map(str, value))
    return marked_digest(json.dumps(_plain(value, _DEEPEST), sort_keys=True))


def marked_digest(text: str) -> str:
    return _DIGEST_MARK + digest(text).hex()


def _plain(value: Any, depth: int) -> Any:
    """`value` as JSON data that is the same in every process."""
    inner = functools.partial(_plain, depth=depth - 1)
    if value is None or isinstance(value, str | int | float):
        return value
    if depth == 0:
        return None
    match value:
        case bytes():
            return value.hex()
        case enum.Enum():
            return inner(value.value)
        case Mapping():
            return {str(key): inner(item) for key, item in value.items()}
        case Set():
            return sorted(json.dumps(inner(item), sort_keys=True) for item in value)
        case list() | tuple():
            return list(map(inner, value))
        case type():
            return value.model_json_schema() if issubclass(value, BaseModel) else value.__qualname__
        case BaseModel():
            return inner(dict(value))
        case functools.partial():
            return inner([value.func, value.args, value.keywords])
        case types.FunctionType() | types.MethodType():
            return inner(value.__code__)
        case types.CodeType():
            return inner([value.co_code, value.co_consts, value.co_names])
    if dataclasses.is_dataclass(value):
        return inner(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        )
    if hasattr(value, "tolist"):
        return inner(value.tolist())
    return getattr(value, "__qualname__", type(value).__qualname__)
