"""Bringing what earlier releases stored up to date."""

from collections.abc import Mapping
from typing import Any

from uqlm_like.evidence import Evidence
from uqlm_like.settings import Settings

_NLI = ("nli_model_name", "nli")
# In format 1, the options of the whole run that made each piece. Later formats keep keys.
_MADE_BY = {
    "answer": ("model", "system_prompt"),
    "samples": ("model", "system_prompt", "sampling_temperature"),
    "clusters": _NLI,
    "relations": _NLI,
    "sample_relations": _NLI,
    "support": _NLI,
    "similarities": ("sentence_transformer",),
    "bert_scores": ("bert_score_model",),
    "claims": ("granularity", "claim_decomposition_llm"),
    "p_true": ("p_true_examples",),
}


def format_1_options(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The parts of keys that a result of format 1 recorded for all its rows."""
    if "settings" not in metadata:
        return {}
    settings = Settings.model_validate(metadata["settings"]).key(*Settings.model_fields)
    return settings | {name: metadata.get(name) for name in ("nli", "claim_decomposition_llm")}


def with_format_1_keys(evidence: Evidence, options: Mapping[str, Any]) -> Evidence:
    """`evidence` with the parts of its keys that format 1 recorded."""
    known = {**options, "model": evidence.model} if evidence.model else options
    keys = {}
    for piece, names in sorted(_MADE_BY.items()):
        key = {name: known[name] for name in names if name in known}
        if piece not in ("answer", "samples"):
            key["version"] = 1
        elif not evidence.model:  # the caller gave these texts
            continue
        elif piece == "answer" and evidence.has("top_logprobs") and options:
            key["top_k_logprobs"] = options["top_k_logprobs"]
        if evidence.piece(piece) not in (None, ()):
            keys[piece] = key
    return evidence.replace(keys=keys)
