"""`uqlm-like ask`: one question, its answer, and how far to trust it."""

import math
from typing import Annotated

import typer

from uqlm_like.cli import options
from uqlm_like.cli.models import chat_model, peer_models
from uqlm_like.quantifiers.ensemble import EnsembleUQ
from uqlm_like.row import Row
from uqlm_like.settings import DEFAULT_NLI_MODEL

_BAR_WIDTH = 10
_CLAIMS_SHOWN = 5
_MEANING_WIDTH = 90


def ask(
    question: Annotated[str, typer.Argument(help="What to ask.")],
    model: Annotated[str, typer.Option(help=options.MODEL_HELP)] = options.EMBEDDED_MODEL,
    base_url: options.BaseUrl = None,
    model_option: options.ModelOptions = None,
    peer: options.Peers = None,
    peer_base_url: options.PeerBaseUrls = None,
    peer_option: options.PeerOptions = None,
    samples: options.Samples = 10,
    scorers: options.Scorers = None,
    system_prompt: options.SystemPrompt = None,
    labels: options.Labels = None,
    compare: options.Compare = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    nli_model: options.NliModel = DEFAULT_NLI_MODEL,
) -> None:
    """Show a model's answer, its confidence, and the meanings that compete with it."""
    uq = EnsembleUQ(
        chat_model(model, base_url, max_tokens, seed, model_option),
        options.scorer_names(scorers),
        peers=peer_models(
            peer, peer_base_url, peer_option, model=model, base_url=base_url, max_tokens=max_tokens
        ),
        system_prompt=system_prompt,
        nli_model_name=nli_model,
        **options.comparison(compare, labels),
    )
    row = uq.generate_and_score_sync([question], samples)[0]
    typer.echo(_report(row))
    if row.error:
        heading = "Not scored" if math.isnan(row.confidence) else "Error"
        typer.echo(f"{heading}: {row.error}", err=True)
        raise typer.Exit(1)


def _printable(text: str) -> str:
    """A model's text without the control characters that would steer the terminal."""
    return "".join(c for c in text if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f"))


def _line(text: str) -> str:
    text = " ".join(_printable(text).split()) or "(empty)"
    return text if len(text) <= _MEANING_WIDTH else text[: _MEANING_WIDTH - 3] + "..."


def _report(row: Row) -> str:
    notes = " (cut off)" * row.truncated + " (not greedy)" * (row.greedy is False)
    response = _printable(row.response or "").strip()
    lines = [f"Answer:     {response}{notes}"]
    if row.final_answer and row.final_answer != response.rstrip("."):
        lines.append(f"Scored:     {_line(row.final_answer)}")
    confidence = "none" if math.isnan(row.confidence) else f"{row.confidence:.2f}"
    lines.append(f"Confidence: {confidence}{' (the model declined)' * row.declined}")
    lines += [f"Disputed:   {_line(detail)}" for detail in row.disputed_details]
    if row.peers:
        lines += ["", "Peers:"]
        for peer in row.peers:
            said = "" if peer.response is None else f": {_line(peer.final_answer or peer.response)}"
            lines.append(f"  {_line(peer.name)} {peer.stance}{said}")
    if row.claims:
        lines += ["", "The least supported claims:"]
        for claim in sorted(row.claims, key=lambda claim: claim.confidence)[:_CLAIMS_SHOWN]:
            lines.append(f"{claim.confidence:5.2f} {_line(claim.text)}")
    elif row.num_samples:
        kind = "Meanings" if row.evidence.clusters else "Wordings"
        among = f"{row.num_samples} samples{' and the peers' * bool(row.peers)}"
        lines += ["", f"{kind} among {among} (* is the answer's):"]
        for meaning in row.meanings:
            bar = "#" * max(1, round(meaning.share * _BAR_WIDTH))
            text = _line(meaning.final_answer or meaning.text)
            text += f" ({_line(', '.join(meaning.peers))})" if meaning.peers else ""
            mark = "*" if meaning.has_answer else " "
            lines.append(f"{meaning.share:5.0%} {bar:{_BAR_WIDTH}} {mark} {text}")
    return "\n".join(lines)
