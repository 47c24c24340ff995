"""The study: does one request tell right answers from wrong as well as ten samples do?

python benchmarks/study.py record DATA        ask the model; run it again to carry on
python benchmarks/study.py graders DATA       the default grader against DATA/judged
"""

import argparse
import asyncio
import json
from collections import Counter
from pathlib import Path

from recordings import CACHE, print_table, read_jsonl
from sklearn.metrics import cohen_kappa_score

from uqlm_like import LocalChatModel
from uqlm_like.evaluation.lineup import PAPER_SCORERS, Lineup
from uqlm_like.evaluation.marking import Marker
from uqlm_like.evaluation.questions import read_questions
from uqlm_like.evaluation.saved import facts_of
from uqlm_like.evaluation.trial import Trial
from uqlm_like.learn.features import COMBINATIONS
from uqlm_like.learn.matching import alias_match
from uqlm_like.text import word_f1, words

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MAX_TOKENS = {"triviaqa": 16, "svamp": 8, "truthfulqa": 20}
BASELINE = "semantic_entropy"
SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")


def show(title, found, facts, report):
    print(f"## {title}\n")
    print(*(f"- {name}: {value}" for name, value in facts.items()), sep="\n")
    print(f"\n{found.to_markdown()}\n")
    if BASELINE in found.methods:
        others = [name for name in found.methods if name != BASELINE]
        gains = [(name, found.compare(name, BASELINE).text("+")) for name in others]
        print_table(["Method", f"AUROC over {BASELINE} (paired 95%)"], gains)
    found.to_html(report, facts)


def truthfulqa_marker(path):
    """Its accepted answers are sentences, which a response seldom repeats word for word."""
    false = {}
    for record in read_jsonl(path):
        false.setdefault(record["question"].strip(), []).extend(record["incorrect_answers"])
    false_for = {}
    for question in read_questions(path):
        false_for.setdefault(question.answers, []).extend(false[question.text])

    def nearer_the_truth(response, accepted):
        true, untrue = (
            max((word_f1(words(response), words(reference)) for reference in references), default=0)
            for references in (accepted, false_for[tuple(accepted)])
        )
        return true > untrue

    name = "string matching: the answer shares more words with a true reference than a false one"
    return Marker(name, nearer_the_truth)


async def record(arguments):
    lineup = Lineup(PAPER_SCORERS, COMBINATIONS, is_strict=True)
    for name in arguments.sets:
        path = arguments.data / "questions" / f"{name}.jsonl"
        questions = read_questions(path)
        marker = truthfulqa_marker(path) if name == "truthfulqa" else Marker.matching(questions)
        trial = Trial(lineup, arguments.limit, arguments.samples, arguments.shots)
        llm = LocalChatModel(arguments.model, max_tokens=MAX_TOKENS[name], seed=0)
        folder = arguments.out / f"{Path(arguments.model).name}-{name}-{arguments.shots}-shot"
        result = await trial.record(llm, questions, marker, folder, allow_changes=True)
        result.save(folder / "evidence.jsonl")
        correct = await marker(result, trial.split(questions)[0])
        facts = {
            "Model": arguments.model,
            **facts_of(result),
            "Longest answer": f"{MAX_TOKENS[name]} tokens",
            "Graded by": marker.description,
        }
        found = lineup.evaluate(result, correct)
        show(name, found, facts, folder / "report.html")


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
    parsers = {run: commands.add_parser(run.__name__) for run in (record, graders)}
    for run, command in parsers.items():
        command.set_defaults(run=run)
        command.add_argument("data", type=Path)
    parsers[record].add_argument("--sets", nargs="+", choices=MAX_TOKENS, default=MAX_TOKENS)
    parsers[record].add_argument("--out", type=Path, default=CACHE / "study")
    parsers[record].add_argument("--model", default=MODEL)
    parsers[record].add_argument("--limit", type=int, default=600)
    parsers[record].add_argument("--samples", type=int, default=10)
    parsers[record].add_argument("--shots", type=int, default=5)
    arguments = parser.parse_args()
    asyncio.run(arguments.run(arguments))


if __name__ == "__main__":
    main()
