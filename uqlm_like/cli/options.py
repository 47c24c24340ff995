"""The options that subcommands share, and the objects that they name."""

import os
from typing import Annotated, Any

import typer

from uqlm_like.errors import InputError, describe, missing_extra
from uqlm_like.local.chat import DEFAULT_MODEL, LocalChatModel
from uqlm_like.quantifiers.base import ChatModel

EMBEDDED_MODEL = f"hf:{DEFAULT_MODEL}"
MODEL_HELP = "hf:NAME, openai:NAME, or PROVIDER:NAME for another LangChain provider."


def in_panel(panel: str, text: str, *names: str) -> Any:
    """An option that --help lists under a heading of its own."""
    return typer.Option(*names, help=text, rich_help_panel=panel)


BaseUrl = Annotated[
    str | None, typer.Option(help="The server's address, such as http://localhost:8000/v1.")
]
Scorers = Annotated[str | None, typer.Option(help="Scorer names, separated by commas.")]
Samples = Annotated[
    int | None, typer.Option("--samples", "--num-responses", help="Samples a prompt.")
]
SystemPrompt = Annotated[str | None, typer.Option(help="Goes before every prompt.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="The longest answer, in tokens.")]
Seed = Annotated[
    int | None, typer.Option(help="Makes samples repeatable, where the provider allows.")
]
_NLI_HELP = "The NLI checkpoint that compares meanings."
NliModel = Annotated[str, typer.Option(help=_NLI_HELP)]
OptionalNliModel = Annotated[str | None, typer.Option(help=_NLI_HELP)]
Adaptive = Annotated[
    bool | None, typer.Option(help="Make --samples a ceiling, and draw only while they matter.")
]
Device = Annotated[
    str | None, typer.Option(help="Where the NLI and embedding models run, such as cpu or cuda:1.")
]
Sheet = Annotated[str | None, in_panel("Input", "The sheet of a workbook.")]
Encoding = Annotated[str | None, in_panel("Input", "Of a text file that is not UTF-8.")]
MaxConcurrency = Annotated[int | None, in_panel("Limits", "Requests in flight. 32 by default.")]
MaxCallsPerMin = Annotated[float | None, in_panel("Limits", "Requests in any minute.")]
Timeout = Annotated[
    float | None, in_panel("Limits", "Seconds before a request is tried again. 300 by default.")
]


def scorer_names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]


def chat_model(
    spec: str, base_url: str | None = None, max_tokens: int | None = None, seed: int | None = None
) -> ChatModel:
    """The model that `--model` names."""
    provider, _, name = spec.partition(":")
    if not name:
        raise InputError(f"--model {spec!r} names no provider. Use {MODEL_HELP}")
    limit = "num_predict" if provider == "ollama" else "max_tokens"
    given = {"base_url": base_url, limit: max_tokens, "seed": seed}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if provider == "hf":
        if base_url:
            raise InputError(
                "hf: models run in this process. For a server, use --model openai:NAME."
            )
        return LocalChatModel(name, **options)
    try:
        return _hosted_model(provider, name, options)
    except InputError:
        raise
    except Exception as error:  # each provider has its own errors for a missing key or package
        raise InputError(f"Cannot set up {spec!r}. {describe(error)}") from error


def _hosted_model(provider: str, name: str, options: dict[str, Any]) -> ChatModel:
    if provider == "openai":
        from langchain_openai import ChatOpenAI

        if "base_url" in options:
            options["api_key"] = os.environ.get("OPENAI_API_KEY") or "not-needed"
            # Other servers know the older name of this option only.
            if "max_tokens" in options:
                options["extra_body"] = {"max_tokens": options.pop("max_tokens")}
        return ChatOpenAI(model=name, **options)
    try:
        from langchain.chat_models import init_chat_model
    except ImportError:
        raise missing_extra(f"The provider {provider!r}", "agents") from None
    model: ChatModel = init_chat_model(name, model_provider=provider, **options)
    return model
