"""Checking a caller's peers, and reading the peers' answers that a caller already has."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, PeerAnswer
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.llm.fingerprint import model_key
from uqlm_like.llm.identity import account_key
from uqlm_like.llm.peers import MOST_PEERS, Peer, unnamed_peer
from uqlm_like.llm.prompts import in_order, is_missing
from uqlm_like.llm.sdk_replies import is_sdk_reply, messages_in
from uqlm_like.llm.wrappers import routes_of
from uqlm_like.quantifiers.inputs import each_row, given_generation


def warn_if_own_peer(llm: ChatModel | None, peers: Sequence[Peer]) -> None:
    def identity(model: ChatModel) -> object:
        route = routes_of(model)[0].for_plain_text()
        return account_key(route), model_key("model", route)

    for peer in peers:
        with contextlib.suppress(TypeError):  # only a call's config will name the model
            if llm is not None and identity(peer.llm) == identity(llm):
                warnings.warn(
                    f"The peer {peer.name!r} is the model that answers. It will repeat the answer, "
                    "right or wrong, and so raise every confidence. Choose another model.",
                    stacklevel=4,
                )


def check_can_ask(recipe: Recipe) -> None:
    """Raise if new answers would be scored by peers that there is no way to ask."""
    if vote := recipe.scoring.vote:
        asked = {peer.name for peer in recipe.resources.peers}
        if (absent := [name for name in vote.names if name not in asked]) or not asked:
            wanted = f"the answers of {', '.join(map(repr, absent))}" if absent else "other models"
            raise InputError(f"These scores need {wanted}. Pass the models as `peers=[...]`.")


def check_certified_peers(certificate: Certificate, names: Sequence[str]) -> None:
    """Raise if the certified scores had other peers. Of unnamed ones, only the number is known."""
    certified = certificate.peers
    named = {name for place, name in enumerate(certified) if name != unnamed_peer(place)}
    if certificate.sampling and (len(certified) != len(names) or not named.issubset(names)):
        raise InputError(
            f"The certificate holds for the peers {list(certified)}, not {list(names)}. Use "
            "those, or certify again."
        )


def with_peer_responses(
    evidence: list[Evidence], given: Any, names: Sequence[str] | None
) -> list[Evidence]:
    """The rows with `score`'s `peer_responses`: a cell for each row, or a column for each peer."""
    if given is None:
        return evidence
    if names is None:
        raise InputError(
            "This ensemble was fitted without peers, so it does not read `peer_responses`. Fit it "
            "on rows that have them."
        )
    if isinstance(given, Mapping) and not _is_one_answer(given):
        columns = {name: _one_for_each_row(evidence, name, each) for name, each in given.items()}
        cells: list[Any] = [{n: columns[n][i] for n in columns} for i in range(len(evidence))]
    else:
        cells = [given] if _is_one_answer(given) else list(in_order(given, "peer_responses"))
        cells = [cells] if len(evidence) == 1 and all(map(_is_one_answer, cells)) else cells
    cells = _one_for_each_row(evidence, "peer_responses", cells)
    rows = each_row(lambda row, cell: with_peer_answers(row, cell, names), evidence, cells)
    # A gap in a table's column must not look like a row that no peer disputes.
    absent = names or next((list(row.peers) for row in rows if row.peers), [unnamed_peer(0)])
    return [
        with_peer_answers(row, dict.fromkeys(absent)) if is_missing(cell) else row
        for row, cell in zip(rows, cells, strict=True)
    ]


def _one_for_each_row(evidence: Sequence[Evidence], name: str, values: Any) -> list[Any]:
    is_one = _is_one_answer(values) or is_missing(values)
    cells = [values] if is_one else list(in_order(values, name))
    if len(cells) != len(evidence):
        raise InputError(f"There are {len(evidence)} responses but {len(cells)} of {name}.")
    return cells


def with_peer_answers(evidence: Evidence, cell: Any, names: Sequence[str] = ()) -> Evidence:
    """A row with its peers' answers: one, a dictionary by name, or a list in the order of `names`.

    An answer that is None stands for a peer that failed.
    """
    if is_missing(cell):
        return evidence
    if _is_one_answer(cell) or not isinstance(cell, Mapping):
        listed = [cell] if _is_one_answer(cell) else in_order(cell, "its peer_responses")
        cell = by_position(listed, names)
    if len(cell) > MOST_PEERS:
        raise InputError(f"it has {len(cell):,} peers' answers, and the limit is {MOST_PEERS}")
    answers = {
        str(name): PeerAnswer(failure="its answer is missing")
        if is_missing(answer)
        else PeerAnswer(reply=given_generation(messages_in(answer)[0], None, evidence.prompt))
        for name, answer in cell.items()
    }
    return evidence.replace(peers=answers or None)


def by_position(answers: Iterable[Any], names: Sequence[str]) -> dict[str, Any]:
    """A list of answers by their peers' names. Those beyond `names` are named by position."""
    return {
        names[place] if place < len(names) else unnamed_peer(place): answer
        for place, answer in enumerate(answers)
    }


def _is_one_answer(value: Any) -> bool:
    is_plain = isinstance(value, str | int | float | BaseMessage) and not is_missing(value)
    return is_plain or is_sdk_reply(value)
