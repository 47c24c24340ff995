"""Trusting an answer or not, inside LangChain's chains and agents.

The agent middleware is in `uqlm_like.guardrail.middleware`, and needs the `agents` extra.
"""

from uqlm_like.guardrail.model import Guardrail
from uqlm_like.guardrail.policy import ABSTENTION
from uqlm_like.guardrail.verdict import LowConfidenceError

__all__ = ["ABSTENTION", "Guardrail", "LowConfidenceError"]
