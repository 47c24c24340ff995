"""`uqlm-like warm-up`: fetch the local models, so that a container can run without the network."""

from pathlib import Path
from typing import Annotated, Any

import typer

from uqlm_like.cli import options
from uqlm_like.local.chat import LocalChatModel
from uqlm_like.local.loading import loaded_names
from uqlm_like.local.revisions import source_of
from uqlm_like.quantifiers.certified import load_certified
from uqlm_like.quantifiers.ensemble import EnsembleUQ
from uqlm_like.quantifiers.grounded import GroundedUQ
from uqlm_like.quantifiers.presets import BlackBoxUQ


def warm_up(
    scorers: options.Scorers = None,
    nli_model: options.OptionalNliModel = None,
    guard: Annotated[
        Path | None, typer.Option(help="A guard.json from evaluate, whose models are fetched too.")
    ] = None,
    ensemble: Annotated[
        Path | None, typer.Option(help="A saved ensemble, whose models are fetched too.")
    ] = None,
    local_model: Annotated[
        list[str] | None, typer.Option(help="The name of a LocalChatModel. May be repeated.")
    ] = None,
) -> None:
    """Download and test the local models. Afterwards, HF_HUB_OFFLINE=1 works.

    It fetches those of the default scorers, and those that the options add.
    """
    chosen: dict[str, Any] = {"nli_model_name": nli_model} if nli_model else {}
    quantifiers = [BlackBoxUQ(**chosen), GroundedUQ(**chosen), EnsembleUQ(**chosen)]
    if scorers:
        quantifiers.append(EnsembleUQ(None, options.scorer_names(scorers), **chosen))
    if guard:
        quantifiers.append(load_certified(guard))
    if ensemble:
        quantifiers.append(EnsembleUQ.load(ensemble))
    for name in local_model or ():
        quantifiers.append(BlackBoxUQ(LocalChatModel(name.removeprefix("hf:")), **chosen))
    for uq in quantifiers:
        uq.warm_up()
    for name in loaded_names():
        source, revision = source_of(name)
        typer.echo(f"Ready: {source}" + (f" at {revision}" if revision else ""))
