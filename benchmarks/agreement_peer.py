"""The other libraries' scores, for `agreement.py`. It runs in their environment."""

import asyncio
import json
import sys
from unittest import mock

import numpy as np
from langchain_core.language_models import SimpleChatModel


class Judge(SimpleChatModel):
    """Gives the reply that is listed for the question it is shown."""

    replies: dict[str, str]
    temperature: float = 0.0

    @property
    def _llm_type(self):
        return "judge"

    def _call(self, messages, *_, **__):
        return next(r for question, r in self.replies.items() if question in messages[-1].content)


def run(uq, **arguments):
    result = uq.score(**arguments, show_progress_bars=False)
    return (asyncio.run(result) if asyncio.iscoroutine(result) else result).data


def columns(data, names):
    return {name: [float(value) for value in data[name]] for name in names}


def white_box(scorers, rows, **options):
    from uqlm import WhiteBoxUQ

    return columns(run(WhiteBoxUQ(scorers=scorers, device="cpu", **options), **rows), scorers)


def black_box(scorers, rows, **options):
    from uqlm import BlackBoxUQ

    uq = BlackBoxUQ(scorers=scorers, use_best=False, device="cpu", **options)
    texts = {name: rows[name] for name in ("responses", "sampled_responses")}
    return columns(run(uq, **texts), scorers)


def by_claim(scorers, rows, **options):
    from uqlm.longform.luq import UnitResponseScorer

    scorer = UnitResponseScorer(device="cpu", **options)
    scores = scorer.evaluate(rows["claims"], rows["sampled_responses"]).to_dict()
    return {name: [value for row in scores[name] for value in row] for name in scorers}


def panel(scorers, rows, replies):
    from uqlm import LLMPanel

    judges = [Judge(replies=own) for own in replies.values()]
    return columns(run(LLMPanel(judges, scoring_templates=list(replies)), **rows), scorers)


def with_given_nli(inner, scorers, rows, tables, **options):
    """uqlm's own code, with each row's table of probabilities in place of its NLI model."""
    from uqlm.nli.nli import NLI

    def load_nothing(self, **_):
        self.probabilities = {}
        self.label_mapping = ["contradiction", "neutral", "entailment"]

    scores = {name: [] for name in scorers}
    for place, table in enumerate(tables):
        known = {(premise, hypothesis): labels for premise, hypothesis, labels in table}

        def look_up(_self, pairs, known=known):
            return np.array([known[pair] for pair in pairs])

        row = {name: [column[place]] for name, column in rows.items()}
        with mock.patch.multiple(NLI, __init__=load_nothing, predict_batch=look_up):
            for name, values in globals()[inner](scorers, row, **options).items():
                scores[name] += values
    return scores


def polygraph(estimators, stats):
    import lm_polygraph.estimators

    for name in ("semantic_matrix_entail", "semantic_matrix_contra", "sample_sentence_similarity"):
        stats[name] = np.array(stats.get(name, []))
    return {
        name: [float(v) for v in getattr(lm_polygraph.estimators, name)(**options)(stats)]
        for name, options in estimators.items()
    }


if __name__ == "__main__":
    print("\n" + json.dumps([globals()[task](**given) for task, given in json.load(sys.stdin)]))
