"""The options that all quantifiers share, and the recipe and the client that they make."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any, TypedDict

from uqlm_like.collectors.meaning import Comparer
from uqlm_like.collectors.setup import ChatModel, Resources
from uqlm_like.errors import InputError, unknown_name
from uqlm_like.llm.answers import Postprocessor
from uqlm_like.llm.client import Client
from uqlm_like.llm.peers import Peer, named_peers
from uqlm_like.llm.wrappers import check_is_chat_model
from uqlm_like.parts.field_paths import checked_paths
from uqlm_like.settings import (
    DEFAULT_BERT_SCORE_MODEL,
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_NLI_MODEL,
    Compare,
    Granularity,
    Limits,
    PTrueExample,
    Settings,
)


class CommonOptions(TypedDict, total=False):
    """The keyword options of every quantifier."""

    system_prompt: str | None
    """Goes before every prompt."""
    sampling_temperature: float
    """The temperature of the samples, 1 by default. The answer itself is greedy."""
    postprocessor: Postprocessor | None
    """Maps an answer to the text that is compared, such as its last line."""
    compare: Compare | None
    """With "auto", the parts of an answer that matter are compared; with "whole", whole texts.

    By default it is "auto", but stored work keeps the comparison that it was made with.
    """
    labels: Iterable[str] | None
    """The answers that are allowed. Each reply is mapped to one of them."""
    fields: Iterable[str] | None
    """The paths that count in JSON or a tool call, such as "total" or "items[*].price".

    By default all count, except the model's reasoning.
    """
    peers: Iterable[ChatModel | Peer] | None
    """Other models, which each answer once. Their agreement joins the confidence."""
    length_normalize: bool
    """Whether `sequence_probability` is a geometric mean, as by default, or a product."""
    top_k_logprobs: int
    """The alternatives to ask for at each token, 15 by default."""
    nli_model_name: str
    """The checkpoint that compares meanings, by name or folder."""
    nli: ChatModel | Comparer | None
    """A chat model or a `Comparer` to use in place of that checkpoint."""
    sentence_transformer: str
    """The checkpoint for `cosine_sim`."""
    bert_score_model: str
    """The checkpoint for `bert_score`."""
    claim_decomposition_llm: ChatModel | None
    """The model that lists an answer's facts, with granularity="claim". By default `llm`."""
    p_true_examples: Iterable[PTrueExample | Mapping[str, Any]]
    """Labelled cases to show the model for `p_true`."""
    device: str | None
    """Where the NLI and embedding models run. By default CUDA, else MPS, else the CPU."""
    max_concurrency: int
    """The most requests in flight among all callers of the quantifier, 32 by default."""
    max_calls_per_min: float | None
    """The most requests in any minute among all callers of the quantifier."""
    timeout: float | None
    """The seconds after which a request is tried again, 300 by default."""


class QuantifierOptions(CommonOptions, total=False):
    """The common options, and the one that `LongTextUQ` takes by position."""

    granularity: Granularity
    """Whether claims are an answer's sentences, as by default, or the facts that an LLM lists."""


_DEFAULTS: QuantifierOptions = {
    "system_prompt": None,
    "sampling_temperature": 1.0,
    "postprocessor": None,
    "compare": None,
    "labels": None,
    "fields": None,
    "peers": None,
    "length_normalize": True,
    "top_k_logprobs": 15,
    "nli_model_name": DEFAULT_NLI_MODEL,
    "nli": None,
    "sentence_transformer": DEFAULT_EMBEDDING_MODEL,
    "bert_score_model": DEFAULT_BERT_SCORE_MODEL,
    "granularity": "sentence",
    "claim_decomposition_llm": None,
    "p_true_examples": (),
    "device": None,
    "max_concurrency": 32,
    "max_calls_per_min": None,
    "timeout": 300.0,
}


def _checked_labels(labels: Any, compare: str | None) -> tuple[str, ...]:
    if labels is None or (isinstance(labels, tuple | list) and not labels):
        return ()
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f'`labels` is a list such as ["Billing", "Refund"], not {labels!r:.80}.')
    listed = sorted(labels, key=str) if isinstance(labels, set | frozenset) else list(labels)
    names = tuple(str(label.value if isinstance(label, Enum) else label) for label in listed)
    if len(names) < 2 or len(set(names)) < len(names) or not all(map(str.strip, names)):
        raise InputError(f"`labels` takes two or more different names, not {listed!r:.80}.")
    if compare == "whole":
        raise InputError('`labels` cannot be used with compare="whole", which reads no labels.')
    return names


def read_options(options: Mapping[str, Any]) -> tuple[Resources, Client]:
    """Check a caller's options, and fill in the defaults."""
    if unknown := options.keys() - _DEFAULTS.keys():
        raise unknown_name("option", min(unknown), _DEFAULTS)
    given: dict[str, Any] = {**_DEFAULTS, **options}
    nli, splitter = given["nli"], given["claim_decomposition_llm"]
    for model in (splitter, None if isinstance(nli, Comparer) else nli):
        if model is not None:
            check_is_chat_model(model)
    if given["postprocessor"] is not None and not callable(given["postprocessor"]):
        raise InputError("`postprocessor` must be a function from a string to a string.")
    if splitter is not None and given["granularity"] == "sentence":
        raise InputError('`claim_decomposition_llm` is used only with granularity="claim".')
    given["nli_model_name"] = given["nli_model_name"] or DEFAULT_NLI_MODEL
    for name in ("nli_model_name", "sentence_transformer", "bert_score_model", "device"):
        given[name] = given[name] and str(given[name])  # a Path or a torch.device
    given["p_true_examples"] = tuple(given["p_true_examples"])
    given["labels"] = _checked_labels(given["labels"], given["compare"])
    given["fields"] = checked_paths(given["fields"])
    if given["fields"] and given["compare"] == "whole":
        raise InputError('`fields` cannot be used with compare="whole", which reads no fields.')
    is_named = given["compare"] is not None or bool(given["labels"] or given["fields"])
    given["compare"] = "auto" if given["compare"] is None else given["compare"]
    settings = Settings.checked(**{name: given[name] for name in Settings.model_fields})
    limits = Limits.checked(**{name: given[name] for name in Limits.model_fields})
    resources = Resources(settings, given["device"], given["postprocessor"], nli, splitter)
    peers = named_peers(given["peers"])
    client = Client(limits, {peer.name: Client(peer.limits(limits)) for peer in peers})
    return replace(resources, peers=peers, is_comparison_named=is_named), client
