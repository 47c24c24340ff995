"""The lines of Python that put a certified threshold to use. They hold no key."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from uqlm_like.cli.models import NamedModel, model_options
from uqlm_like.quantifiers.certified import CertifiedFile

if TYPE_CHECKING:
    from uqlm_like.evaluation.logs import Log

_MAY_BE_SECRET = re.compile(
    r"key|secret|passw|credential|auth|bearer|jwt|token$|header|query|cookie|proxy"
)


class ModelCode(NamedTuple):
    """The models that the command was given."""

    llm: NamedModel | None = None
    peers: Sequence[NamedModel] = ()
    nli: NamedModel | None = None


def guard_code(path: Path, saved: CertifiedFile, models: ModelCode, log: Log) -> str:
    imports, lines, arguments = {"from uqlm_like import Guardrail"}, [], [_literal(path.as_posix())]

    def built(model: NamedModel) -> str:
        needed, call = _constructor(model)
        imports.update(needed)
        return call

    if models.llm:
        lines.append(f"llm = {built(models.llm)}")
    else:
        lines.append("# `llm` is the LangChain chat model that wrote the logged answers.")
    arguments.append("llm")
    if saved.peers:
        if len(models.peers) == len(saved.peers):
            lines += ["peers = [", *(indent(f"{built(p)},", "    ") for p in models.peers), "]"]
        else:
            names = ", ".join(_literal(peer.name) for peer in saved.peers)
            lines.append(f"# `peers` lists the chat models behind {names}.")
        arguments.append("peers=peers")
    if models.nli:
        lines.append(f"nli = {built(models.nli)}")
        arguments.append("nli=nli")
    lines.append(f"guard = Guardrail.load({', '.join(arguments)})")
    question, before = '"Your question"', ""
    if log.moved_documents:
        lines.append('documents = ["The text of each document that was retrieved."]')
        before += '("system", "\\n\\n".join(documents)), '
    if log.moved_turns:
        lines.append('earlier = [("system", "Your system prompt, then any earlier turns.")]')
        before += "*earlier, "
    if before:
        question = f'[{before}("user", {question})]'
    lines.append(f"print(guard.invoke({question}).text)")
    in_order = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*in_order, "", *lines])


def _constructor(model: NamedModel) -> tuple[list[str], str]:
    """The imports, and the call that makes the model."""
    provider, name, options = model_options(
        model.spec, model.base_url, model.max_tokens, None, model.settings
    )
    arguments = [f"{key}={_literal(value)}" for key, value in _public(options).items()]
    if provider == "hf":
        call = f"LocalChatModel({', '.join([_literal(name), *arguments])})"
        return ["from uqlm_like import LocalChatModel"], call
    if provider != "openai":
        call = f"init_chat_model({', '.join([_literal(model.spec), *arguments])})"
        return ["from langchain.chat_models import init_chat_model"], call
    imports = ["from langchain_openai import ChatOpenAI"]
    if "base_url" in options:
        imports.append("import os")
        arguments.append('api_key=os.getenv("OPENAI_API_KEY", "not-needed")')
    arguments.insert(0, f"model={_literal(name)}")
    listed = "".join(f"    {argument},\n" for argument in arguments)
    inside = f"\n{listed}" if len(arguments) > 2 else ", ".join(arguments)
    return imports, f"ChatOpenAI({inside})"


def _public(value: Any) -> Any:
    """`value` without the entries, and the parts of addresses, that may be credentials."""
    if isinstance(value, Mapping):
        return {k: _public(v) for k, v in value.items() if not _MAY_BE_SECRET.search(k.lower())}
    if isinstance(value, list):
        return list(map(_public, value))
    if isinstance(value, str) and "://" in value:
        parts = urlsplit(value)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return value


def _literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) and value.isascii() else repr(value)
