"""`BlackBoxUQ` and `WhiteBoxUQ`."""

from uqlm_like.quantifiers.base import Quantifier


class BlackBoxUQ(Quantifier):
    """Scores an answer by how well samples agree with it. It reads text only, so any model works.

    The options are those of `Quantifier`.
    """

    default_scorers = ("semantic_negentropy", "entailment", "token_overlap")
    white_box = False


class WhiteBoxUQ(Quantifier):
    """Scores an answer with the help of its token probabilities; by default in one request.

    It takes every scorer. The options are those of `Quantifier`.
    """

    default_scorers = ("sequence_probability", "min_probability", "sequence_logprob")
