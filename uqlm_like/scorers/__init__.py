"""Scorers: small pure functions of `Evidence`. Importing a family registers its scorers."""

from uqlm_like.scorers import (
    by_shape,
    claims,
    consistency,
    graph,
    hybrid,
    judges,
    peers,
    semantic,
    token,
    verdict,
)
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.registry import all_scorers, get_scorer, scorer

__all__ = [
    "Scorer",
    "all_scorers",
    "by_shape",
    "claims",
    "consistency",
    "get_scorer",
    "graph",
    "hybrid",
    "judges",
    "peers",
    "scorer",
    "semantic",
    "token",
    "verdict",
]
