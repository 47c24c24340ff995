"""The options that subcommands share."""

from typing import Annotated, Any

import typer

from uqlm_like.local.chat import DEFAULT_MODEL

EMBEDDED_MODEL = f"hf:{DEFAULT_MODEL}"
MODEL_HELP = "hf:NAME, openai:NAME, or PROVIDER:NAME for another LangChain provider."


def in_panel(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    """An option that --help lists under a heading of its own."""
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


BaseUrl = Annotated[
    str | None, typer.Option(help="The server's address, such as http://localhost:8000/v1.")
]
ModelOptions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE",
        help="An option of the model's class, such as reasoning_effort=none. May be repeated.",
    ),
]
Peers = Annotated[
    list[str] | None,
    in_panel("Peers", "Another model that answers once, as in --model. May be repeated.", "--peer"),
]
PeerBaseUrls = Annotated[
    list[str] | None,
    in_panel("Peers", "Their server, or one for each. By default that of --model's provider."),
]
PeerOptions = Annotated[list[str] | None, in_panel("Peers", "As --model-option, for all peers.")]
PeerColumns = Annotated[
    list[str] | None, in_panel("Peers", "A column of other models' answers. May be repeated.")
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
Compare = Annotated[
    str | None,
    typer.Option(help="auto, the default, compares final answers; whole compares whole texts."),
]
Labels = Annotated[
    str | None, typer.Option(help="The allowed answers, separated by commas, when classifying.")
]
Device = Annotated[
    str | None, typer.Option(help="Where the NLI and embedding models run, such as cpu or cuda:1.")
]
DocumentsColumn = Annotated[
    str | None, in_panel("Input", "The column of documents to check the answers against.")
]
Fields = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATH",
        help="A field of JSON or a tool call that counts, such as total. May be repeated.",
    ),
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


def comparison(compare: str | None, labels: str | None) -> dict[str, Any]:
    """A quantifier's options from --compare and --labels."""
    return {"compare": compare, "labels": scorer_names(labels)}


def tell(message: str) -> None:
    """Show a note or a warning, apart from the command's results."""
    typer.echo(message, err=True)
