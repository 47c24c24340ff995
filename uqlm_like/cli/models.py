"""The chat model that `--model` and `--model-option` describe."""

import itertools
import json
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from uqlm_like.cli.options import MODEL_HELP
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.errors import InputError, describe, missing_extra, unknown_name
from uqlm_like.local.chat import LocalChatModel

_SET_FOR_EACH_REQUEST = ("temperature", "n", "logprobs", "top_logprobs")


class NamedModel(NamedTuple):
    """A model as the command line describes it."""

    spec: str
    base_url: str | None = None
    max_tokens: int | None = None
    settings: Sequence[str] | None = None

    def build(self, seed: int | None = None) -> ChatModel:
        return chat_model(self.spec, self.base_url, self.max_tokens, seed, self.settings)


def chat_model(
    spec: str,
    base_url: str | None = None,
    max_tokens: int | None = None,
    seed: int | None = None,
    settings: Sequence[str] | None = None,
) -> ChatModel:
    """The model for a `spec` such as "openai:NAME". Each of `settings` is "NAME=VALUE"."""
    provider, name, options = model_options(spec, base_url, max_tokens, seed, settings)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "WARNING! .* is not default parameter")  # see below
            model = _build(provider, name, options)
    except InputError:
        raise
    except Exception as error:  # each provider has its own errors for a missing key or package
        raise InputError(f"Cannot set up {spec!r}. {describe(error)}") from error
    _check_names(model, dict(map(_name_and_value, settings or ())))
    return model


def model_options(
    spec: str,
    base_url: str | None,
    max_tokens: int | None,
    seed: int | None,
    settings: Sequence[str] | None,
) -> tuple[str, str, dict[str, Any]]:
    """The provider, the model's name, and the keywords for its class."""
    provider, _, name = spec.partition(":")
    if not name:
        raise InputError(f"--model {spec!r} names no provider. Use {MODEL_HELP}")
    if provider == "hf" and base_url:
        raise InputError("hf: models run in this process. For a server, use --model openai:NAME.")
    limit = "num_predict" if provider == "ollama" else "max_tokens"
    given = {"base_url": base_url, limit: max_tokens, "seed": seed}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    extra = dict(map(_name_and_value, settings or ()))
    if twice := sorted(options.keys() & extra.keys()):
        raise InputError(f"The model option {twice[0]!r} is given twice.")
    options |= extra
    # Servers other than OpenAI's know the older name of this option only.
    if provider == "openai" and {"base_url", "max_tokens"} <= options.keys():
        older = {"max_tokens": options.pop("max_tokens")}
        options["extra_body"] = older | options.get("extra_body", {})
    return provider, name, options


def named_peer_models(
    specs: Sequence[str] | None,
    base_urls: Sequence[str] | None,
    settings: Sequence[str] | None,
    *,
    model: str | None,
    base_url: str | None,
    max_tokens: int | None,
) -> list[NamedModel]:
    """The models of --peer. The keywords are those of the model that answers.

    A peer of that model's provider is on its server, so that prompts meant for a private server
    do not go to the provider's public one.
    """
    if not specs:
        if base_urls or settings:
            raise InputError("--peer-base-url and --peer-option need --peer.")
        return []
    served = [spec for spec in specs if not spec.startswith("hf:")]
    if base_urls and (not served or len(base_urls) not in (1, len(served))):
        raise InputError("Give --peer-base-url once, or once for each --peer that is not hf:NAME.")
    given = itertools.cycle(base_urls or [""])

    def peer(spec: str) -> NamedModel:
        provider, _, name = spec.partition(":")
        if not name:
            raise InputError(f"--peer {spec!r} names no provider. Use {MODEL_HELP}")
        shared = base_url if (model or "").startswith(f"{provider}:") else None
        address = (next(given) or shared) if spec in served else None
        return NamedModel(spec, address, max_tokens, settings)

    return list(map(peer, specs))


def peer_models(*arguments: Any, **of_the_model: Any) -> list[ChatModel] | None:
    """Those of `named_peer_models`, built."""
    return [peer.build() for peer in named_peer_models(*arguments, **of_the_model)] or None


def _name_and_value(setting: str) -> tuple[str, Any]:
    """The value is JSON where it can be, so that 0.9 is a number. Otherwise it is text."""
    name, equals, value = setting.partition("=")
    name, value = name.strip().replace("-", "_"), value.strip()
    if not (name and equals and value):
        raise InputError("A model option is NAME=VALUE, such as reasoning_effort=none.")
    if name in _SET_FOR_EACH_REQUEST:
        raise InputError(f"{name!r} is no model option here: the scorers set it for each request.")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        if value[0] in "{[":
            raise InputError(f"The value of the model option {name!r} is not JSON.") from None
        return name, value


def _check_names(model: Any, names: Iterable[str]) -> None:
    """Some model classes ignore an option that they do not know, so a typo would go unseen."""
    fields = type(model).model_fields
    known = {*fields, *(field.alias for field in fields.values() if field.alias)}
    for name in names:
        if name not in known:
            raise unknown_name("model option", name, sorted(known))


def _build(provider: str, name: str, options: dict[str, Any]) -> ChatModel:
    if provider == "hf":
        return LocalChatModel(name, **options)
    if provider == "openai":
        from langchain_openai import ChatOpenAI

        if "base_url" in options:
            options.setdefault("api_key", os.environ.get("OPENAI_API_KEY") or "not-needed")
        return ChatOpenAI(model=name, **options)
    try:
        from langchain.chat_models import init_chat_model
    except ImportError:
        raise missing_extra(f"The provider {provider!r}", "agents") from None
    model: ChatModel = init_chat_model(name, model_provider=provider, **options)
    return model
