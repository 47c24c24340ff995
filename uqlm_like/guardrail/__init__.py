"""A chat model that blocks low-confidence answers.

The agent middleware is in `uqlm_like.guardrail.middleware`, and needs the `agents` extra.
"""

from uqlm_like.guardrail.admission import OverloadedError
from uqlm_like.guardrail.model import Guardrail
from uqlm_like.guardrail.policy import ABSTENTION
from uqlm_like.guardrail.rejection import LowConfidenceError

__all__ = ["ABSTENTION", "Guardrail", "LowConfidenceError", "OverloadedError"]
