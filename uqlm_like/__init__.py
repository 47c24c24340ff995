"""How far to trust an LLM's answer."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uqlm_like.collectors.base import Collector as Collector
    from uqlm_like.collectors.base import collector as collector
    from uqlm_like.collectors.draft import Draft as Draft
    from uqlm_like.collectors.meaning import Comparer as Comparer
    from uqlm_like.collectors.setup import Setup as Setup
    from uqlm_like.engine.checkpoint_file import Checkpoint as Checkpoint
    from uqlm_like.engine.checkpoint_file import CheckpointMismatch as CheckpointMismatch
    from uqlm_like.errors import InputError as InputError
    from uqlm_like.errors import ModelUnavailableError as ModelUnavailableError
    from uqlm_like.errors import NoLogprobsError as NoLogprobsError
    from uqlm_like.errors import Unscorable as Unscorable
    from uqlm_like.errors import UQError as UQError
    from uqlm_like.evaluation import Evaluation as Evaluation
    from uqlm_like.evaluation import evaluate as evaluate
    from uqlm_like.evidence import Evidence as Evidence
    from uqlm_like.evidence import Generation as Generation
    from uqlm_like.evidence import Relation as Relation
    from uqlm_like.evidence import Tokens as Tokens
    from uqlm_like.guardrail import Guardrail as Guardrail
    from uqlm_like.guardrail import LowConfidenceError as LowConfidenceError
    from uqlm_like.guardrail import OverloadedError as OverloadedError
    from uqlm_like.learn.calibration import calibrate as calibrate
    from uqlm_like.learn.graders import grade as grade
    from uqlm_like.learn.thresholds import Certificate as Certificate
    from uqlm_like.learn.thresholds import certify_threshold as certify_threshold
    from uqlm_like.learn.thresholds import tune_threshold as tune_threshold
    from uqlm_like.llm.peers import Peer as Peer
    from uqlm_like.local.chat import LocalChatModel as LocalChatModel
    from uqlm_like.needs import Need as Need
    from uqlm_like.quantifiers.base import Quantifier as Quantifier
    from uqlm_like.quantifiers.certified import load_certified as load_certified
    from uqlm_like.quantifiers.ensemble import EnsembleUQ as EnsembleUQ
    from uqlm_like.quantifiers.grounded import GroundedUQ as GroundedUQ
    from uqlm_like.quantifiers.long_text import LongTextUQ as LongTextUQ
    from uqlm_like.quantifiers.options import QuantifierOptions as QuantifierOptions
    from uqlm_like.quantifiers.panel import LLMPanel as LLMPanel
    from uqlm_like.quantifiers.presets import BlackBoxUQ as BlackBoxUQ
    from uqlm_like.quantifiers.presets import WhiteBoxUQ as WhiteBoxUQ
    from uqlm_like.result import UQResult as UQResult
    from uqlm_like.row import Meaning as Meaning
    from uqlm_like.row import PeerResult as PeerResult
    from uqlm_like.row import Row as Row
    from uqlm_like.scorers import Scorer as Scorer
    from uqlm_like.scorers import scorer as scorer
    from uqlm_like.scorers.claims import ScoredClaim as ScoredClaim
    from uqlm_like.scorers.fields import ScoredField as ScoredField
    from uqlm_like.scorers.judges import LLMJudge as LLMJudge
    from uqlm_like.settings import PTrueExample as PTrueExample

__version__ = "0.1.0"

# Each name is imported when it is first used, so that nobody waits for parts they leave alone.
_HOME_OF = {
    "BlackBoxUQ": "quantifiers.presets",
    "Certificate": "learn.thresholds",
    "Checkpoint": "engine.checkpoint_file",
    "CheckpointMismatch": "engine.checkpoint_file",
    "Collector": "collectors.base",
    "Comparer": "collectors.meaning",
    "Draft": "collectors.draft",
    "EnsembleUQ": "quantifiers.ensemble",
    "Evaluation": "evaluation",
    "Evidence": "evidence",
    "Generation": "evidence",
    "GroundedUQ": "quantifiers.grounded",
    "Guardrail": "guardrail",
    "InputError": "errors",
    "LLMJudge": "scorers.judges",
    "LLMPanel": "quantifiers.panel",
    "LocalChatModel": "local.chat",
    "LongTextUQ": "quantifiers.long_text",
    "LowConfidenceError": "guardrail",
    "OverloadedError": "guardrail",
    "Meaning": "row",
    "ModelUnavailableError": "errors",
    "Need": "needs",
    "NoLogprobsError": "errors",
    "PTrueExample": "settings",
    "Peer": "llm.peers",
    "PeerResult": "row",
    "Quantifier": "quantifiers.base",
    "QuantifierOptions": "quantifiers.options",
    "Relation": "evidence",
    "Row": "row",
    "ScoredClaim": "scorers.claims",
    "ScoredField": "scorers.fields",
    "Scorer": "scorers",
    "Setup": "collectors.setup",
    "Tokens": "evidence",
    "UQError": "errors",
    "UQResult": "result",
    "Unscorable": "errors",
    "WhiteBoxUQ": "quantifiers.presets",
    "calibrate": "learn.calibration",
    "certify_threshold": "learn.thresholds",
    "load_certified": "quantifiers.certified",
    "collector": "collectors.base",
    "evaluate": "evaluation",
    "grade": "learn.graders",
    "scorer": "scorers",
    "tune_threshold": "learn.thresholds",
}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
