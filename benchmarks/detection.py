"""How well each scorer, and each class's default, tells right answers from wrong.

python benchmarks/detection.py scorers DATA
python benchmarks/detection.py judges DATA
python benchmarks/detection.py checkpoints DATA
python benchmarks/detection.py defaults DATA --uqlm-python PYTHON    (see versus_uqlm.py)
"""

import argparse
import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import planted
from chat_answers import read_half
from recordings import CACHE, NLI, RECORDINGS, StoredNLI, print_table, read_jsonl, read_recording
from sklearn.metrics import roc_auc_score

from uqlm_like import (
    BlackBoxUQ,
    LLMJudge,
    LLMPanel,
    LocalChatModel,
    LongTextUQ,
    WhiteBoxUQ,
)
from uqlm_like.needs import LOGPROB_NEEDS, Need
from uqlm_like.scorers import all_scorers
from uqlm_like.scorers.rubrics import RUBRICS

RECORDED_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALLER_NLI = ("cross-encoder/nli-deberta-v3-xsmall", "cross-encoder/nli-MiniLM2-L6-H768")
NOT_RECORDED = {Need.HIDDEN_STATE, Need.P_TRUE, Need.VERDICTS, Need.SOURCE_CHECKS, Need.PEERS}
# None is the whole held-out half. uqlm takes ten seconds for each worked solution.
ROWS_BESIDE_UQLM = {"chat_triviaqa": None, "chat_nq": None, "worked_gsm8k": 120}
RESAMPLES = 1000


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def drawn_rows(data, name, count):
    """That many rows of a set's held-out half and their labels, drawn by a hash of the question."""
    evidence, correct = read_half(data, name, tuning=False)
    places = sorted(range(len(evidence)), key=lambda i: digest(evidence[i].prompt))[:count]
    return [evidence[i] for i in places], correct[places]


def auroc(correct, scores):
    """Over the rows that have a score."""
    scored = ~np.isnan(scores)
    return roc_auc_score(np.array(correct)[scored], np.array(scores)[scored])


def scorers(arguments):
    chosen = [scorer for scorer in all_scorers().values() if not scorer.needs & NOT_RECORDED]
    lines = {scorer.name: [f"`{scorer.name}`"] for scorer in chosen}
    for recording in RECORDINGS:
        evidence, correct = drawn_rows(arguments.data, recording, arguments.limit)
        lacks = set() if evidence[0].answer.tokens else LOGPROB_NEEDS
        usable = [scorer for scorer in chosen if not scorer.needs & lacks]
        table = WhiteBoxUQ(scorers=usable).rescore_sync(evidence).to_df()
        for scorer in chosen:
            sign = 1 if scorer.higher_is_surer else -1
            cell = f"{auroc(correct, sign * table[scorer.name]):.3f}" if scorer in usable else ""
            lines[scorer.name].append(cell)
    print_table(["scorer", *RECORDINGS], lines.values())


def judges(arguments):
    evidence, correct = read_recording(arguments.data, RECORDINGS[0], arguments.limit)
    llm = LocalChatModel(arguments.model, max_tokens=6)
    panel = LLMPanel([LLMJudge(llm, template, name=template) for template in RUBRICS])
    given = [row.prompt for row in evidence], [row.answer.text for row in evidence]
    result = panel.score_sync(*given, checkpoint=CACHE / "judges.checkpoint")
    table = result.to_df()
    table["sequence_logprob"] = [row.tokens.total_logprob for row in evidence]
    lines = [
        [name, table[name].notna().sum(), f"{auroc(correct, table[name]):.3f}"]
        for name in (*result.scorers, "sequence_logprob")
        if table[name].notna().any()
    ]
    print_table(["scorer", f"readable of {len(table)}", "AUROC"], lines)


def uqlms_scores(python, evidence):
    """Those of its four default scorers, with our NLI weights. They are kept between runs."""
    from versus_uqlm import save_in_uqlms_label_order

    path = CACHE / "uqlm-scores.jsonl"
    CACHE.mkdir(exist_ok=True)
    path.touch()

    def kept():
        return {line["key"]: line["scores"] for line in read_jsonl(path)}

    texts = [[row.answer.text, [sample.text for sample in row.samples]] for row in evidence]
    keys, known = [digest(json.dumps(row)) for row in texts], kept()
    if missing := {key: row for key, row in zip(keys, texts, strict=True) if key not in known}:
        with tempfile.TemporaryDirectory() as folder:
            save_in_uqlms_label_order(folder)
            command = [python, Path(__file__).with_name("uqlm_scores.py"), folder, path]
            subprocess.run(command, input=json.dumps(missing), text=True, check=True)
    known = kept()
    return {name: np.array([known[key][name] for key in keys]) for name in known[keys[0]]}


def compared(correct, ours, theirs):
    """Our AUROC, and its paired gain over the best of theirs, with a 95% interval."""
    best = max(theirs, key=lambda name: auroc(correct, theirs[name]))
    # A guard rejects an unscored row, so it counts as 0.
    labels, ours = np.array(correct), np.nan_to_num(np.array(ours))

    def gain(rows):
        return auroc(labels[rows], ours[rows]) - auroc(labels[rows], theirs[best][rows])

    draws = np.random.default_rng(0).integers(len(labels), size=(RESAMPLES, len(labels)))
    low, high = np.percentile([gain(rows) for rows in draws], [2.5, 97.5])
    return [
        f"{auroc(labels, theirs[best]):.3f} `{best}`",
        f"{auroc(labels, ours):.3f}",
        f"{gain(slice(None)):+.3f} ({low:+.3f} to {high:+.3f})",
    ]


def defaults(arguments):
    lines = []
    for name, count in ROWS_BESIDE_UQLM.items():
        evidence, correct = drawn_rows(arguments.data, name, count)
        theirs = uqlms_scores(arguments.uqlm_python, evidence)
        ours = BlackBoxUQ().rescore_sync(evidence).to_df().confidence
        lines.append([name, len(evidence), *compared(correct, ours, theirs)])
    print_table(["set", "rows", "uqlm's best default", "`BlackBoxUQ()`", "gain"], lines)


def checkpoints(arguments):
    """Smaller NLI models, on whole texts, where the model alone decides."""
    cases = [
        case
        for kind in ("biographies", "digests")
        for case in planted.cases(arguments.data, kind, 2, 3, seed=0)
    ]
    is_right = np.array([mark for _, answer, _ in cases for _, mark in answer])
    lines = []
    for name in (NLI, *SMALLER_NLI):
        aurocs, nli = [], StoredNLI(name)
        for recording in RECORDINGS[:2]:
            evidence, correct = read_recording(arguments.data, recording, arguments.limit)
            table = BlackBoxUQ(nli=nli, compare="whole").rescore_sync(evidence).to_df()
            aurocs.append(auroc(correct, table.confidence))
        claims = (
            LongTextUQ(nli=nli, compare="whole").score_sync(**planted.as_rows(cases)).claims_df()
        )
        passed = claims.confidence >= 0.5
        counts = [(passed & ~is_right).sum(), (~passed & is_right).sum()]
        aurocs.append(auroc(is_right, claims.confidence))
        lines.append([name, *(f"{value:.3f}" for value in aurocs), *counts])
    headings = [*RECORDINGS[:2], "planted facts", "wrong passed", "right doubted"]
    print_table(["checkpoint", *headings], lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parsers = {
        run: commands.add_parser(run.__name__) for run in (scorers, judges, defaults, checkpoints)
    }
    for run, command in parsers.items():
        command.set_defaults(run=run)
        command.add_argument("data", type=Path)
    parsers[scorers].add_argument("--limit", type=int, default=150)
    parsers[judges].add_argument("--limit", type=int, default=100)
    parsers[judges].add_argument("--model", default=RECORDED_MODEL)
    parsers[defaults].add_argument("--uqlm-python", required=True)
    parsers[checkpoints].add_argument("--limit", type=int, default=200)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
