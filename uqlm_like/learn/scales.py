"""The scales on which a regression takes features that are too skewed as they stand."""

import math
from typing import Literal

Scale = Literal["plain", "log", "log_odds", "log_surprise"]

_TINY = 1e-6


def scale_of(feature: str) -> Scale:
    if feature == "perplexity" or feature.startswith("sample_perplexity_"):
        return "log"
    if feature in ("p_true", "p_ik"):
        return "log_odds"
    return "log_surprise" if feature == "sequence_logprob" else "plain"


def on_scale(scale: Scale, value: float) -> float:
    match scale:
        case "plain":
            return value
        case "log":
            return math.log(value)
        case "log_odds":
            return math.log((value + _TINY) / (1 - value + _TINY))
        case "log_surprise":
            return -math.log1p(max(0.0, -value))
