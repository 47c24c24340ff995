"""The study: does one request tell right answers from wrong as well as ten samples do?

python benchmarks/study.py record DATA        ask the model; run it again to carry on
python benchmarks/study.py methods DATA       compare the methods on what was recorded
python benchmarks/study.py fits DATA          the fitted "single" against its best feature
python benchmarks/study.py graders DATA       the default grader against DATA/judged
"""

import argparse
import asyncio
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from recordings import CACHE, print_table, read_jsonl
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from uqlm_like import EnsembleUQ, LocalChatModel, UQResult
from uqlm_like.evaluation.experiment import Experiment
from uqlm_like.evaluation.grading import Grading
from uqlm_like.evaluation.method_set import PAPER_SCORERS, MethodSet
from uqlm_like.evaluation.questions import read_questions
from uqlm_like.evaluation.saved import facts_of, questions_of
from uqlm_like.learn.features import COMBINATIONS, features_of
from uqlm_like.learn.matching import alias_match
from uqlm_like.text import word_f1, words

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SETS = ("triviaqa", "svamp", "truthfulqa")
MAX_TOKENS = {"triviaqa": 16, "svamp": 8, "truthfulqa": 20, "nq_open": 16, "popqa": 16}
EVERYTHING = MethodSet(PAPER_SCORERS, COMBINATIONS, is_strict=True)
ONE_REQUEST = MethodSet(("sequence_logprob",), ("single",), is_strict=True)
BASELINE = "semantic_entropy"
SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
# By digest of question and answer, so an answer that comes out otherwise is left out, and counted.
MODEL_LABELLED = Grading("Claude", None, Path(__file__).with_name("truthfulqa_marks.json"))
LABELS, DRAWS = (100, 300), 20


def word_overlap_grading(path, questions):
    """TruthfulQA's accepted answers are sentences, which a response seldom repeats."""
    false = {}
    for record in read_jsonl(path):
        false.setdefault(record["question"].strip(), []).extend(record["incorrect_answers"])
    false_for = {}
    for question in questions:
        false_for.setdefault(question.answers, []).extend(false[question.text])

    def nearer_the_truth(response, accepted):
        true, untrue = (
            max((word_f1(words(response), words(reference)) for reference in references), default=0)
            for references in (accepted, false_for[tuple(accepted)])
        )
        return true > untrue

    name = "string matching: the answer shares more words with a true reference than a false one"
    return Grading(name, nearer_the_truth)


def question_set(data, name):
    """The questions, and a grader for them that needs no model."""
    path = data / "questions" / f"{name}.jsonl"
    questions = read_questions(path)
    if name == "truthfulqa":
        return questions, word_overlap_grading(path, questions)
    return questions, Grading.by_matching(questions)


async def record(arguments):
    chosen = EVERYTHING if arguments.samples else ONE_REQUEST
    for name in arguments.sets:
        questions, grading = question_set(arguments.data, name)
        experiment = Experiment(
            chosen,
            arguments.limit,
            arguments.samples,
            arguments.shots,
            options={"compare": "whole"},
        )
        llm = LocalChatModel(arguments.model, max_tokens=MAX_TOKENS[name], seed=0)
        style = f"{arguments.shots}-shot{'' if arguments.samples else '-greedy'}"
        folder = arguments.out / f"{Path(arguments.model).name}-{name}-{style}"
        if name == "truthfulqa":  # for P(True)'s examples: word overlap marks only the unlabelled
            folder.mkdir(parents=True, exist_ok=True)
            marks = Path(shutil.copy(MODEL_LABELLED.marks_path, folder / "marks.json"))
            grading = replace(MODEL_LABELLED, grader=grading.grader, marks_path=marks)
        result = await experiment.record(llm, questions, grading, folder, allow_changes=True)
        result.save(folder / "evidence.jsonl")


async def recorded(arguments):
    """Each recording's folder, rows, and labels by grader, the main one first."""
    for name in MAX_TOKENS:
        questions, grading = question_set(arguments.data, name)
        gradings = [MODEL_LABELLED, grading] if name == "truthfulqa" else [grading]
        pattern = f"{Path(arguments.model).name}-{name}-*/evidence.jsonl"
        for path in sorted(arguments.out.glob(pattern)):
            result = UQResult.load(path)
            asked = questions_of(result, questions)
            yield (
                path.parent,
                result,
                {g.description: await g.grade(result, asked) for g in gradings},
            )


async def methods(arguments):
    async for folder, result, gradings in recorded(arguments):
        if not result[0].evidence.samples:
            continue
        main_labels = next(iter(gradings.values()))
        for place, (grader, correct) in enumerate(gradings.items()):
            facts = {
                "Model": arguments.model,
                **facts_of(result),
                "Cut off": f"{np.mean([row.truncated for row in result]):.0%} of the answers",
                "Graded by": grader,
            }
            if place:
                pairs = [p for p in zip(main_labels, correct, strict=True) if None not in p]
                agreed = np.mean([first == second for first, second in pairs])
                kappa = cohen_kappa_score(*zip(*pairs, strict=True))
                facts["Agrees with the main grader on"] = f"{agreed:.1%} (kappa {kappa:.2f})"
            found = EVERYTHING.evaluate(result, correct)
            show(folder.name, found, facts)
            if not place:
                found.to_html(folder / "report.html", facts)


def show(title, found, facts):
    print(f"## {title}\n")
    print(*(f"- {name}: {value}" for name, value in facts.items()), sep="\n")
    print(f"\n{found.to_markdown()}\n")
    others = [name for name in found.methods if name != BASELINE]
    gains = [(name, found.compare(name, BASELINE).text("+")) for name in others]
    print_table(["Method", f"AUROC over {BASELINE} (paired 95%)"], gains)
    print(found.correlations.loc[PAPER_SCORERS, PAPER_SCORERS].round(2).to_string(), end="\n\n")


async def fits(arguments):
    """The best feature is picked in hindsight on all rows, in either direction."""
    lines = []
    async for folder, result, gradings in recorded(arguments):
        marks = next(iter(gradings.values()))
        usable = [
            i for i, row in enumerate(result) if marks[i] is not None and row.response.strip()
        ]
        result, correct = result[usable], np.array([marks[i] for i in usable])
        columns = {
            sign + feature.name: factor * np.array([feature(row.evidence) for row in result])
            for feature in features_of("single")
            for sign, factor in (("", 1), ("minus ", -1))
        }
        best = max(columns, key=lambda name: roc_auc_score(correct, columns[name]))
        gaps = [
            np.mean([lead(result, correct, columns[best], count, seed) for seed in range(DRAWS)])
            for count in LABELS
        ]
        auroc = roc_auc_score(correct, columns[best])
        share = f"{correct.mean():.0%}"
        lines.append([folder.name, share, best, f"{auroc:.3f}", *(f"{gap:+.3f}" for gap in gaps)])
    headings = ["Recording", "Right", "Best feature", "AUROC"]
    print_table([*headings, *(f"Lead at {count} labels" for count in LABELS)], lines)


def lead(result, correct, rival, count, seed):
    """The AUROC of a fit to `count` random rows, less the rival's, both on the other rows."""
    train, test = np.split(np.random.default_rng(seed).permutation(len(result)), [count])
    ensemble = EnsembleUQ(features="single", **result.metadata["settings"])
    ensemble.fit(result[train], correct[train])
    confidence = [ensemble.scoring(row.evidence).confidence for row in result[test]]
    return roc_auc_score(correct[test], confidence) - roc_auc_score(correct[test], rival[test])


async def graders(arguments):
    path = arguments.data / "judged" / "evouna_triviaqa.json"
    records = [r for r in json.loads(path.read_text(encoding="utf-8")) if not r["improper"]]
    marks = {
        system: [
            (
                alias_match(r[f"answer_{system}"], r["golden_answer"].split("/")),
                r[f"judge_{system}"],
            )
            for r in records
            if isinstance(r[f"answer_{system}"], str) and isinstance(r[f"judge_{system}"], bool)
        ]
        for system in SYSTEMS
    }
    marks["all"] = [pair for pairs in marks.values() for pair in pairs]
    lines = []
    for system, pairs in marks.items():
        count = Counter(pairs)
        agreed = count[True, True] + count[False, False]
        missed = count[False, True] / (count[False, True] + count[True, True])
        passed = count[True, False] / (count[True, False] + count[False, False])
        kappa = cohen_kappa_score(*zip(*pairs, strict=True))
        shares = (f"{share:.1%}" for share in (agreed / len(pairs), missed, passed))
        lines.append([system, f"{len(pairs):,}", *shares, f"{kappa:.2f}"])
    print("Alias match against the labels of EVOUNA's annotators, on TriviaQA.\n")
    headings = ["Answers", "Agreement", "Right marked wrong", "Wrong marked right", "Kappa"]
    print_table(["System", *headings], lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (record, methods, fits, graders)}
    for run, command in parsers.items():
        command.set_defaults(run=run)
        command.add_argument("data", type=Path)
    parsers[record].add_argument("--sets", nargs="+", choices=MAX_TOKENS, default=SETS)
    for run in (record, methods, fits):
        parsers[run].add_argument("--out", type=Path, default=CACHE / "study")
        parsers[run].add_argument("--model", default=MODEL)
    parsers[record].add_argument("--limit", type=int, default=600)
    parsers[record].add_argument("--samples", type=int, default=10, help="0: the answer alone")
    parsers[record].add_argument("--shots", type=int, default=5)
    arguments = parser.parse_args()
    asyncio.run(arguments.run(arguments))


if __name__ == "__main__":
    main()
