"""Fetching the evidence that scorers need. Each kind has a file, and importing it registers it."""

from uqlm_like.collectors import (
    agreement,
    claims,
    grounding,
    judging,
    p_true,
    peer_agreement,
    relations,
    similarity,
    support,
)

__all__ = [
    "agreement",
    "claims",
    "grounding",
    "judging",
    "p_true",
    "peer_agreement",
    "relations",
    "similarity",
    "support",
]
