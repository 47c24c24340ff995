"""How well each scorer, and each class's default, tells right answers from wrong.

python benchmarks/detection.py scorers DATA
python benchmarks/detection.py judges DATA
python benchmarks/detection.py checkpoints DATA
python benchmarks/detection.py defaults DATA --uqlm-python PYTHON    (see versus_uqlm.py)
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import planted
from recordings import CACHE, NLI, RECORDINGS, StoredNLI, print_table, read_jsonl, read_recording
from sklearn.metrics import roc_auc_score

from uqlm_like import (
    BlackBoxUQ,
    EnsembleUQ,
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
NOT_RECORDED = {Need.HIDDEN_STATE, Need.P_TRUE, Need.VERDICTS}
RESAMPLES = 1000


class CountingNLI(StoredNLI):
    pairs = 0

    async def relate(self, question, pairs):
        self.pairs += len(pairs)
        return await super().relate(question, pairs)


def auroc(correct, scores):
    """Over the rows that have a score."""
    scored = ~np.isnan(scores)
    return roc_auc_score(np.array(correct)[scored], np.array(scores)[scored])


def scorers(arguments):
    lines = {name: [] for name, s in all_scorers().items() if not s.needs & NOT_RECORDED}
    pairs = {}
    for recording in RECORDINGS:
        evidence, correct = read_recording(arguments.data, recording, arguments.limit)
        # Without logprobs the answers are sentences, whose whole matrix takes hours on a CPU.
        lacks = set() if evidence[0].answer.tokens else {*LOGPROB_NEEDS, Need.SAMPLE_RELATIONS}
        for name, line in lines.items():
            scorer, nli = replace(all_scorers()[name], tempered=False), CountingNLI()
            if scorer.needs & lacks:
                line.append("")
                continue
            column = WhiteBoxUQ(scorers=[scorer], nli=nli).rescore_sync(evidence).to_df()[name]
            line.append(f"{auroc(correct, column if scorer.higher_is_surer else -column):.3f}")
            pairs.setdefault(name, f"{nli.pairs / len(evidence):.0f}" if nli.pairs else "")
    rows = [
        [f"`{name}`", 11 if Need.SAMPLES in all_scorers()[name].needs else 1, pairs[name], *line]
        for name, line in lines.items()
    ]
    print_table(["scorer", "generations", "NLI pairs", *RECORDINGS], rows)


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


def uqlms_scores(arguments, recording):
    """Those of its four default scorers, with our NLI weights. They are kept between runs."""
    from versus_uqlm import contest, given_answers, save_in_uqlms_label_order

    kept = CACHE / f"uqlm-{recording}.json"
    if not kept.exists():
        rows = given_answers(read_jsonl(arguments.data / "recorded" / f"{recording}.jsonl"))
        with tempfile.TemporaryDirectory() as folder:
            save_in_uqlms_label_order(folder)
            task = "uqlms_default_scores"
            scores = contest(arguments.uqlm_python, "uqlm", task, model=folder, rows=rows)
        kept.write_text(json.dumps(scores))
    return {name: np.array(scores) for name, scores in json.loads(kept.read_text()).items()}


def compared(correct, ours, theirs):
    """Our AUROC, and its paired gain over the best of theirs, with a 95% interval."""
    best = max(theirs, key=lambda name: auroc(correct, theirs[name]))
    labels, ours = np.array(correct), np.array(ours)
    if np.isnan(ours).any():
        raise SystemExit(f"{np.isnan(ours).sum()} rows have no confidence")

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
    for recording in RECORDINGS:
        evidence, correct = read_recording(arguments.data, recording)
        black = uqlms_scores(arguments, recording)
        rivals = {BlackBoxUQ: black, EnsembleUQ: black}
        if evidence[0].answer.tokens:
            # These two agree with uqlm's to the last digit; see agreement.py.
            names = ["sequence_probability", "min_probability"]
            table = WhiteBoxUQ(scorers=names).rescore_sync(evidence).to_df()
            rivals[WhiteBoxUQ] = {name: table[name].to_numpy() for name in names}
        for kind, theirs in rivals.items():
            ours = kind(nli=StoredNLI()).rescore_sync(evidence).to_df().confidence
            lines.append([f"`{kind.__name__}()`", recording, *compared(correct, ours, theirs)])
    print_table(["class", "recording", "uqlm's best default", "ours", "gain"], sorted(lines))


def checkpoints(arguments):
    """The default confidences with smaller NLI models."""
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
            table = BlackBoxUQ(nli=nli).rescore_sync(evidence).to_df()
            aurocs.append(auroc(correct, table.confidence))
        claims = LongTextUQ(nli=nli).score_sync(**planted.as_rows(cases)).claims_df()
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
    parsers[scorers].add_argument("--limit", type=int, default=300)
    parsers[judges].add_argument("--limit", type=int, default=100)
    parsers[judges].add_argument("--model", default=RECORDED_MODEL)
    parsers[defaults].add_argument("--uqlm-python", required=True)
    parsers[checkpoints].add_argument("--limit", type=int, default=200)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
