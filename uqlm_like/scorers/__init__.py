"""Scorers: small pure functions of `Evidence`. Importing a family registers its scorers."""

from uqlm_like.scorers import consistency, semantic, token, verdict
from uqlm_like.scorers.base import Scorer, all_scorers, get_scorer, scorer

__all__ = [
    "Scorer",
    "all_scorers",
    "consistency",
    "get_scorer",
    "scorer",
    "semantic",
    "token",
    "verdict",
]
