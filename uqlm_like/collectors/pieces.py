"""Keeping a row's pieces of evidence in step with what they were made from."""

import hashlib
from collections.abc import Collection

from pydantic_core import to_json

from uqlm_like.collectors.base import Collector, collectors_for, key_in
from uqlm_like.collectors.setup import Setup
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need, prerequisites
from uqlm_like.reuse import Key, satisfies


def inputs_key(kind: Collector, evidence: Evidence) -> Key:
    inputs = to_json(kind.inputs(evidence))
    return {"inputs": hashlib.blake2b(inputs, digest_size=8).hexdigest()}


def without_stale(evidence: Evidence, setup: Setup | None = None) -> Evidence:
    """`evidence` without the pieces whose inputs have changed.

    With a `setup`, the pieces that it needs and would make in another way go too.
    """
    pieces = evidence.extra | vars(evidence)
    for kind in collectors_for():
        if (piece := pieces.get(kind.makes)) is None:
            continue
        stored, inputs = evidence.keys.get(kind.makes, {}), inputs_key(kind, evidence)
        maker = key_in(setup, kind) if setup and kind.makes in setup.plan.needs else {}
        if not satisfies(stored, maker | inputs):
            evidence = evidence.with_piece(kind.makes, None, None)
        elif "inputs" not in stored:  # it was given or cut, and belongs to the row as it is now
            evidence = evidence.with_piece(kind.makes, piece, stored | inputs)
    return evidence


def first_samples(evidence: Evidence, count: int) -> Evidence:
    """The row as it would be with only its first `count` samples."""
    if count >= len(evidence.samples):
        return evidence
    for kind in collectors_for():
        piece = evidence.piece(kind.makes)
        if piece is not None and Need.SAMPLES in prerequisites(kind.makes):
            cut = kind.first_samples(piece, count) if count else None
            key = {n: v for n, v in evidence.keys.get(kind.makes, {}).items() if n != "inputs"}
            evidence = evidence.with_piece(kind.makes, cut, None if cut is None else key)
    return evidence.replace(samples=evidence.samples[:count], samples_lost=0)


def only_peers(evidence: Evidence, names: Collection[str]) -> Evidence:
    """The row as it would be with only these peers."""
    for need in (Need.PEERS, Need.PEER_AGREEMENTS, Need.PEER_SUPPORT):
        kept = {name: each for name, each in (evidence.piece(need) or {}).items() if name in names}
        if evidence.has(need):
            evidence = evidence.with_piece(need, kept if names else None, None)
    return evidence
