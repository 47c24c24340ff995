"""The entry point: the subcommands, and errors as one line."""

import errno
import sys
import traceback
from typing import Annotated

import typer

from uqlm_like import __version__
from uqlm_like.cli.ask import ask
from uqlm_like.cli.evaluate import evaluate
from uqlm_like.cli.score import score
from uqlm_like.cli.warm_up import warm_up
from uqlm_like.errors import NoLogprobsError, UQError, describe

# Tracebacks with local variables would print keys.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(ask)
app.command()(score)
app.command()(evaluate)
app.command()(warm_up)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"uqlm-like {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """How far to trust an LLM's answer."""


def main() -> None:
    """Exit with 0 when all was scored, 1 when some rows were not, and 2 when the run failed."""
    try:
        app()
    except (UQError, OSError) as error:
        message = str(error) if isinstance(error, UQError) else describe(error)
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            message += ". Make room on the disk, and run the same command again."
        if isinstance(error, NoLogprobsError):
            message += (
                " A reasoning model may give logprobs with --model-option reasoning_effort=none."
            )
        typer.echo(f"Error: {message}", err=True)
        sys.exit(2)
    except Exception:  # Python's own status, 1, would pass a crash off as some failed rows
        traceback.print_exc()
        sys.exit(2)
