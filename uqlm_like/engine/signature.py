"""Describing a run, so that a checkpoint can tell whether it is the same one and what differs.

Checkpoints store these descriptions, so a name here is part of their format.
"""

import json
from collections.abc import Sequence
from typing import Any

from uqlm_like.collectors.claims import splitter_of
from uqlm_like.collectors.judging import judge_fingerprint
from uqlm_like.collectors.peer_answers import peer_endpoints
from uqlm_like.engine.recipe import keys_of
from uqlm_like.engine.run import Run
from uqlm_like.fingerprint import DIGEST_MARK, fingerprint
from uqlm_like.llm.fingerprint import model_fingerprint
from uqlm_like.needs import WHITE_BOX_NEEDS, Need
from uqlm_like.reuse import Key, differences, satisfies

# Rows are scored anew from the stored evidence, so a change to one of these spoils none of it.
_ONLY_SCORING = (
    "scorers",
    "postprocessor",
    "length_normalize",
    "ensemble",
    "compare",
    "labels",
    "fields",
)
_PEER = "peer "


def signature_of(run: Run) -> Key:
    """All that decides what a run collects. Weights are left out, as rows are scored anew."""
    setup, plan, nli = run.setup, run.plan, run.setup.resources.nli
    found: Key = {"scorers": sorted(scorer.name for scorer in run.scoring.scorers)}
    for place, endpoint in enumerate(run.endpoints):
        found |= model_fingerprint(f"fallback {place}" if place else "model", endpoint.route)
    helpers: dict[str, Any] = {"nli": nli, "claim_decomposition_llm": splitter_of(setup)}
    for role, model in helpers.items():
        if model is not None and hasattr(model, "ainvoke"):
            found |= model_fingerprint(role, setup.route_of(model))
        elif model is not None:
            found[role] = type(model).__qualname__
    found |= {f"judge {judge.name}": judge_fingerprint(judge, setup) for judge in plan.judges}
    for name, endpoints in peer_endpoints(setup).items():
        found |= model_fingerprint(f"{_PEER}{name}", endpoints[0].route)
    options = setup.settings.model_dump(exclude_defaults=True) | vars(plan)
    options |= {
        "judges": tuple(judge.name for judge in plan.judges),
        "rule": run.stopping and run.stopping.description,
        "postprocessor": setup.resources.postprocessor,
    }
    found |= {name: fingerprint(value) for name, value in options.items()}
    return found | {
        "needs": sorted(plan.needs),
        "wants": sorted(plan.wants),
        "keys": keys_of(setup),
    }


def _options(signature: Key, other: Key) -> Key:
    """A signature leaves out what is unset, so such an option is filled in from the `other`."""
    return {name: signature.get(name, "") or "" for name in other | signature if name != "keys"}


def changes(before: Key, now: Key) -> list[str]:
    """What differs, in words."""
    names = differences(_options(before, now), _options(now, before))
    if "scorers" in names:  # the needs follow from them
        names = [name for name in names if name not in ("needs", "wants")]
    return [_in_words(name, before, now) for name in names] or [
        _in_words(part, before["keys"][piece], key) + f" for {piece}"
        for piece, key in now["keys"].items()
        for part in differences(before.get("keys", {}).get(piece, {}), key)
        if part != "version"  # an upgrade of the library refuses no resume
    ]


def _in_words(name: str, before: Key, now: Key) -> str:
    old, new = (json.dumps(values.get(name)) for values in (before, now))
    if f'"{DIGEST_MARK}' in old + new:
        return f"{name} changed"
    return f"{name} changed from {old} to {new}".replace(" null", " none")


def can_serve(before: Key, now: Key) -> bool:
    """Whether rows collected under `before` would be scored as new ones are under `now`."""
    wanted = _options(now, before)
    free: Sequence[str] = [
        name
        for name in wanted
        if name == "input" or name.endswith(" address") or "judge" in name or name.startswith(_PEER)
    ]
    if not now.get("rule"):  # under adaptive sampling, the scores decide what is collected
        # Logprobs cannot be added to an answer, and those of samples change semantic entropy.
        had, asked = (WHITE_BOX_NEEDS & {*run["needs"], *run["wants"]} for run in (before, now))
        if asked - had or Need.SAMPLE_LOGPROBS in had - asked:
            return False
        is_topped_up = now["num_samples"] >= before["num_samples"]
        free = [*free, *_ONLY_SCORING, "needs", "wants", *["num_samples"] * is_topped_up]
    return satisfies(_options(before, now), wanted | dict.fromkeys(free))
