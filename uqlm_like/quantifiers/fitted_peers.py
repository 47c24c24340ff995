"""Telling which of a caller's peers is which of those that an ensemble was fitted on."""

from collections.abc import Sequence

from uqlm_like.learn.peer_features import FittedPeer
from uqlm_like.llm.fingerprint import name_of
from uqlm_like.llm.peers import Peer


def paired(fitted: Sequence[FittedPeer], peers: Sequence[Peer]) -> dict[str, Peer]:
    """By the names in a fit. Peers go by their names, and those that are left go by position."""
    names = [peer.name for peer in fitted]
    found = {peer.name: peer for peer in peers if peer.name in names}
    others = [peer for peer in peers if peer.name not in names]
    return found | dict(zip((n for n in names if n not in found), others, strict=False))


def doubts_about(fitted: Sequence[FittedPeer], peers: Sequence[Peer]) -> list[str]:
    """What is amiss with asking these peers for that fit."""
    pairs = paired(fitted, peers)
    return [
        *(
            f"it was fitted with the peer {own.model!r}, not {model!r}"
            for own in fitted
            if own.model and own.name in pairs
            if (model := name_of(pairs[own.name].llm)) != own.model
        ),
        *(
            f"it was fitted without the peer {peer.name!r}, which it will not ask"
            for peer in peers
            if peer not in pairs.values()
        ),
    ]
