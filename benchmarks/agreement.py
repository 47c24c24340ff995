"""How far our scores are from uqlm's and lm-polygraph's, where the definitions are the same.

    python -m venv /tmp/peers
    /tmp/peers/bin/pip install uqlm==0.6.7 "pyarrow<22" "numpy<2" \\
        nltk rouge-score sacrebleu diskcache boostedprob spacy omegaconf
    /tmp/peers/bin/pip install --no-deps lm-polygraph==0.7.0
    PYTHONPATH=. python benchmarks/agreement.py DATA \\
        --uqlm-python /tmp/peers/bin/python --polygraph-python /tmp/peers/bin/python

The second line of packages is what lm-polygraph's estimators import beyond uqlm's dependencies.
Both libraries' own code runs, through `agreement_peer.py`, on the recorded answers.

Cases with "our NLI probabilities" hand those to the other side, and so test the formula alone.
Those with "its own NLI pass" test the rest, with the same weights, on rows where none of our rules
settles a pair without the model. lm-polygraph's estimators read statistics, so they get ours.
Rows that differ on purpose are left out: see `is_padded` and `has_look_alikes`.
The exit status is 1 if a difference is above the tolerance.
"""

import argparse
import itertools
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from agreement_peer import Judge
from recordings import StoredNLI, read_recording
from versus_uqlm import save_in_uqlms_label_order

from uqlm_like import BlackBoxUQ, LLMPanel, LongTextUQ, WhiteBoxUQ
from uqlm_like.evidence import DIFFERENT
from uqlm_like.parts.sentences import sentences
from uqlm_like.text import bare_number

TOLERANCE = 1e-4
FEW = 3
RECORDED_TOP_K = 5
NORMALIZED = ["sequence_probability", "monte_carlo_probability"]
TOKEN = ["min_probability", "probability_margin", "mean_token_negentropy", "min_token_negentropy"]
PAIRWISE = ["entailment", "noncontradiction"]
BY_CLAIM = [*PAIRWISE, "contrasted_entailment"]
REPLIES = {
    "true_false_uncertain": ["Correct", "Incorrect", "I am not sure"],
    "true_false": ["Correct", "Incorrect"],
    "likert": list("12345"),
    "continuous": [str(mark) for mark in range(101)],
}


class Case(NamedTuple):
    setting: str
    task: str
    """A function of `agreement_peer.py`."""
    arguments: dict
    ours: dict[str, list[float]]


class NoNLI:
    """For scorers that use meanings only in `confidence`, which is not compared."""

    async def relate(self, question, pairs):
        return [DIFFERENT] * len(pairs)


def openai_logprobs(generation):
    tokens = generation.tokens
    entries = [
        {"token": t, "logprob": p} for t, p in zip(tokens.texts, tokens.logprobs, strict=True)
    ]
    for entry, choices in zip(entries, tokens.alternatives or (), strict=False):
        entry["top_logprobs"] = [{"token": t, "logprob": p} for t, p in choices]
    return entries


def texts_of(evidence):
    return {
        "prompts": [row.prompt for row in evidence],
        "responses": [row.answer.text for row in evidence],
        "sampled_responses": [[sample.text for sample in row.samples] for row in evidence],
    }


def rows_of(evidence):
    """The arguments of `score`, which both libraries take under these names."""
    return texts_of(evidence) | {
        "logprobs_results": [openai_logprobs(row.answer) for row in evidence],
        "sampled_logprobs_results": [list(map(openai_logprobs, row.samples)) for row in evidence],
    }


def columns(result, names):
    return {name: [row.scores[name] for row in result] for name in names}


def is_padded(row):
    """Whether a text starts or ends with a token of white space, which only uqlm counts."""
    spellings = [generation.tokens.texts for generation in (row.answer, *row.samples)]
    return any(texts[0].isspace() or texts[-1].isspace() for texts in spellings)


def white_box(setting, scorers, evidence, nli, normalize=True, **theirs):
    rows = rows_of([row for row in evidence if not is_padded(row)])
    result = WhiteBoxUQ(
        scorers=scorers, nli=nli, length_normalize=normalize, compare="whole"
    ).score_sync(**rows)
    arguments = {"scorers": scorers, "rows": rows, "length_normalize": normalize, **theirs}
    setting += "" if normalize else ", length_normalize=False"
    return Case(setting, "white_box", arguments, columns(result, scorers)), result


def black_box(setting, scorers, rows, nli, **theirs):
    result = BlackBoxUQ(scorers=scorers, nli=nli, compare="whole").score_sync(**rows)
    arguments = {"scorers": scorers, "rows": rows, **theirs}
    return Case(setting, "black_box", arguments, columns(result, scorers)), result


def by_claim(setting, rows, **theirs):
    result = LongTextUQ(nli=StoredNLI(), compare="whole").score_sync(**rows)
    rows = rows | {"claims": [[claim.text for claim in row.claims] for row in result]}
    ours = {name: result.claims_df()[name].tolist() for name in BY_CLAIM}
    arguments = {"scorers": BY_CLAIM, "rows": rows, **theirs}
    return Case(f"by claim, {setting}", "by_claim", arguments, ours), result


def given_our_nli(case, result, pairs_of):
    def labels(relation):
        neutral = 1 - relation.contradiction - relation.entailment
        return relation.contradiction, neutral, relation.entailment

    tables = [[(*pair, labels(found)) for *pair, found in pairs_of(row.evidence)] for row in result]
    arguments = case.arguments | {"inner": case.task, "tables": tables}
    return case._replace(task="with_given_nli", arguments=arguments)


def answer_pairs(row):
    for lead in ("", f"{row.prompt}\n"):
        for sample, (to_answer, from_answer) in zip(row.samples, row.relations, strict=True):
            yield lead + sample.text, lead + row.answer.text, to_answer
            yield lead + row.answer.text, lead + sample.text, from_answer


def claim_pairs(row):
    for claim, relations in zip(row.claims, row.support, strict=True):
        for sample, relation in zip(row.samples, relations, strict=True):
            yield sample.text, claim.text, relation


def has_look_alikes(row):
    """Whether a sample differs from the answer only in case, spacing or a final full stop."""
    return any(s.identity == row.answer.identity and s.text != row.answer.text for s in row.samples)


def is_left_to_the_model(row):
    keys = [generation.identity for generation in (row.answer, *row.samples)]
    return (
        len(set(keys)) == len(keys)
        and bare_number(keys[0]) is None
        and len(list(sentences(row.answer.text))) == 1
        and all(sample.text == " ".join(sample.text.split()) for sample in row.samples)
    )


def token_cases(short, **_):
    setting = "same logprobs"
    yield white_box(setting, NORMALIZED + TOKEN, short, NoNLI(), top_k_logprobs=RECORDED_TOP_K)[0]
    yield white_box(setting, NORMALIZED, short, NoNLI(), normalize=False)[0]
    plain = texts_of([row for row in short if not has_look_alikes(row)])
    yield black_box("rows without look-alikes", ["exact_match"], plain, NoNLI())[0]


def embedding_cases(short, count, **_):
    setting, some = "its own encoder", short[:count]
    yield black_box(setting, ["cosine_sim"], texts_of(some), NoNLI())[0]
    for normalize in (True, False):
        yield white_box(setting, ["consistency_and_confidence"], some, NoNLI(), normalize)[0]


def bert_cases(short, long, **_):
    def varied(rows):
        unlike = (row for row in rows if any(s.text != row.answer.text for s in row.samples))
        return itertools.filterfalse(has_look_alikes, unlike)

    rows = texts_of([*itertools.islice(varied(short), FEW), next(varied(long))])
    yield black_box("its own encoder, rows without look-alikes", ["bert_score"], rows, NoNLI())[0]


def formula_cases(short, long, count, **_):
    setting, some, nli = "our NLI probabilities", short[:count], StoredNLI()
    yield given_our_nli(*black_box(setting, PAIRWISE, texts_of(some), nli), answer_pairs)
    for normalize in (True, False):
        scored = white_box(setting, ["semantic_density"], some, nli, normalize)
        yield given_our_nli(*scored, answer_pairs)
    several = (row for row in long if len(list(sentences(row.answer.text))) in (2, 3))
    yield given_our_nli(
        *by_claim(setting, texts_of([*itertools.islice(several, FEW)])), claim_pairs
    )


def nli_cases(short, folder, **_):
    save_in_uqlms_label_order(folder)
    setting, few = "its own NLI pass", [*itertools.islice(filter(is_left_to_the_model, short), FEW)]
    # Only for semantic_density does uqlm put the question in front.
    unprompted = texts_of(few) | {"prompts": None}
    yield black_box(setting, PAIRWISE, unprompted, StoredNLI(), nli_model_name=folder)[0]
    yield white_box(setting, ["semantic_density"], few, StoredNLI(), nli_model_name=folder)[0]
    yield by_claim(setting, unprompted, nli_model_name=folder)[0]


def panel_cases(count, **_):
    prompts, chance = [f"Question {number}?" for number in range(count)], random.Random(0)
    rows = {"prompts": prompts, "responses": ["An answer."] * count}
    replies = {
        template: {prompt: chance.choice(choices) for prompt in prompts}
        for template, choices in REPLIES.items()
    }
    judges = [Judge(replies=own) for own in replies.values()]
    result = LLMPanel(judges, scoring_templates=list(replies)).score_sync(**rows)
    names = ["avg", "min", "median", "max"]
    arguments = {"scorers": names, "rows": rows, "replies": replies}
    yield Case("panel, same replies on four scales", "panel", arguments, columns(result, names))


def polygraph_case(setting, evidence, nli, counterparts, more_stats=lambda _: {}):
    """`counterparts` has, for each estimator, our scorer and the map to the estimator's scale."""
    uq = WhiteBoxUQ(scorers=[name for name, _ in counterparts.values()], nli=nli, compare="whole")
    result = uq.rescore_sync(evidence)
    rows = [row.evidence for row in result]
    stats = more_stats(rows) | {
        "greedy_log_likelihoods": [row.tokens.logprobs for row in rows],
        "entropy": [row.tokens.entropies for row in rows],
        "sample_texts": [[s.text for s in row.samples] for row in rows],
        "sample_tokens": [[s.tokens.texts for s in row.samples] for row in rows],
        "sample_log_probs": [[sum(s.tokens.logprobs) for s in row.samples] for row in rows],
    }
    options = {"SemanticEntropy": {"class_probability_estimation": "frequency"}}
    estimators = {name: options.get(name, {}) for name in counterparts}
    ours = {
        f"{name} ({estimator})": [to_theirs(row.scores[name]) for row in result]
        for estimator, (name, to_theirs) in counterparts.items()
    }
    return Case(setting, "polygraph", {"estimators": estimators, "stats": stats}, ours)


def graph_stats(rows):
    entail, contra = (
        np.array(
            [[[getattr(r, label) for r in line] for line in row.sample_relations] for row in rows]
        )
        for label in ("entailment", "contradiction")
    )
    labels = [row.clusters.of_samples for row in rows]
    members = [
        [[i for i, c in enumerate(own) if c == k] for k in range(max(own) + 1)] for own in labels
    ]
    return {
        "semantic_matrix_entail": entail.tolist(),
        "semantic_matrix_contra": contra.tolist(),
        "sample_sentence_similarity": ((entail + entail.swapaxes(1, 2)) / 2).tolist(),
        "semantic_classes_entail": {"sample_to_class": labels, "class_to_sample": members},
    }


def polygraph_cases(short, count, **_):
    of_tokens = {
        "Perplexity": ("perplexity", math.log),
        "MaximumSequenceProbability": ("sequence_logprob", lambda value: -value),
        "MeanTokenEntropy": ("mean_token_entropy", float),
        "MonteCarloNormalizedSequenceEntropy": ("monte_carlo_entropy", float),
    }
    of_meanings = {
        "DegMat": ("graph_degree", float),
        "EigValLaplacian": ("graph_eigenvalues", float),
        "Eccentricity": ("graph_eccentricity", float),
        "KernelLanguageEntropy": ("kernel_language_entropy", float),
        "SentenceSAR": ("sentence_sar", float),
        "SemanticEntropy": ("discrete_semantic_entropy", float),
    }
    yield polygraph_case("same logprobs", short, NoNLI(), of_tokens)
    setting = "our NLI probabilities and clusters"
    yield polygraph_case(setting, short[:count], StoredNLI(), of_meanings, graph_stats)


GROUPS = {
    "tokens": token_cases,
    "embeddings": embedding_cases,
    "bert": bert_cases,
    "formulas": formula_cases,
    "nli": nli_cases,
    "panel": panel_cases,
    "polygraph": polygraph_cases,
}


def compare(library, python, cases):
    """Print a line a scorer, and return whether all agree. A NaN on either side does not."""
    finished = subprocess.run(
        [python, Path(__file__).with_name("agreement_peer.py")],
        input=json.dumps([(case.task, case.arguments) for case in cases]),
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    gaps = []
    for case, theirs in zip(cases, json.loads(finished.stdout.splitlines()[-1]), strict=True):
        for (name, own), other in zip(case.ours.items(), theirs.values(), strict=True):
            gaps.append(np.max([abs(a - b) for a, b in zip(own, other, strict=True)]))
            print(
                f"| {library} | {name} | {case.setting} | {len(own)} | {gaps[-1]:.1e} |", flush=True
            )
    return all(gap <= TOLERANCE for gap in gaps)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("--uqlm-python")
    parser.add_argument("--polygraph-python")
    parser.add_argument("--rows", type=int, default=20, help="for scorers that run a model")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    arguments = parser.parse_args()
    peers = [
        ("uqlm", arguments.uqlm_python, [g for g in arguments.only if g != "polygraph"]),
        (
            "lm-polygraph",
            arguments.polygraph_python,
            [g for g in arguments.only if g == "polygraph"],
        ),
    ]
    peers = [(library, python, groups) for library, python, groups in peers if python and groups]
    if not peers:
        parser.error("give --uqlm-python or --polygraph-python for the groups to compare")
    short, long = (read_recording(arguments.data, n)[0] for n in ("smollm2_triviaqa", "gpt35_nq"))
    print("| library | scorer | on | values | largest difference |\n|---|---|---|---|---|")
    agreed = []
    with tempfile.TemporaryDirectory() as folder:
        given = {"short": short, "long": long, "count": arguments.rows, "folder": folder}
        for library, python, groups in peers:
            cases = [case for group in groups for case in GROUPS[group](**given)]
            agreed.append(compare(library, python, cases))
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
