"""The library's own CPU time for each kind of answer, through each interface, as answers grow.

    PYTHONPATH=. python benchmarks/features.py [--sizes 1 30 300] [--only NAME ...]

The chat model is scripted. A stand-in for the NLI model counts the tokens that the real one would
read. The size is the number of sentences, fields, lines of code or sentences of the documents.
"""

import argparse
import contextlib
import io
import json
import random
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from recordings import print_table

from tests.support.fakes import WordComparer, answering
from uqlm_like import BlackBoxUQ, GroundedUQ, Guardrail, LongTextUQ
from uqlm_like.cli.main import app
from uqlm_like.collectors import relations

SAMPLES = 5
STAND_IN = "stand-in"
SYLLABLES = ("ka", "lo", "mi", "ren", "tus", "vor", "shi", "ban", "del", "po")


def name(chance):
    return "".join(chance.choices(SYLLABLES, k=3)).title()


def facts(size, seed, sample):
    """A subject, a town and a number for each. A sample differs in a fifth of them."""
    chance, slips = random.Random(seed), random.Random(f"{seed} {sample}")
    for _ in range(size):
        fact = name(chance), name(chance), chance.randrange(1800, 2000)
        is_slip = sample and slips.random() < 0.2
        yield (fact[0], name(slips), slips.randrange(1800, 2000)) if is_slip else fact


def prose(size, seed, sample):
    wordings = ("{} opened a mill in {} in {}.", "The mill of {} in {} dates from {}.")
    return " ".join(wordings[sample % 2].format(*fact) for fact in facts(size, seed, sample))


def labelled(size, seed, sample):
    return f"This is a {('Refund', 'Billing')[sample == 2]} matter. {prose(size - 1, seed, sample)}"


def records(size, seed, sample):
    keys = ("owner", "town", "year")
    mills = [dict(zip(keys, fact, strict=True)) for fact in facts(size, seed, sample)]
    return json.dumps({"mills": mills})


def code(size, seed, sample):
    lines = (f"    total += len({t!r}) * {year}" for _, t, year in facts(size, seed, sample))
    return "\n".join(
        ["```python", "def cost():", "    total = 0", *lines, "    return total", "```"]
    )


@dataclass
class Feature:
    prompt: str
    write: object = prose
    kind: type = BlackBoxUQ
    options: dict = field(default_factory=dict)
    flags: tuple = ()


LABELS = ["Billing", "Refund", "Shipping"]
FEATURES = {
    "chat": Feature("Who opened the first mill?"),
    "labels": Feature(
        "Sort this ticket.",
        labelled,
        options={"labels": LABELS},
        flags=("--labels", ",".join(LABELS)),
    ),
    "fields": Feature("List the mills as JSON.", records),
    "code": Feature("Write a function for the cost.", code),
    "documents": Feature("Who opened a mill?", kind=GroundedUQ),
    "long": Feature("Describe the mills.", kind=LongTextUQ),
    "peers": Feature("Who opened the first mill?", flags=("--peer-column", "peer")),
}


def cpu_seconds(action):
    start = time.process_time()
    outcome = action()
    return outcome, time.process_time() - start


class Case:
    """One feature at one size. Each interface gets new texts, so that no cache helps it."""

    def __init__(self, title, size):
        self.title, self.feature, self.size = title, FEATURES[title], size

    def row(self, seed):
        seed = f"{self.title} {self.size} {seed}"
        answer, *others = (self.feature.write(self.size, seed, i) for i in range(SAMPLES + 2))
        if self.title == "documents":
            claims = prose(min(self.size, 5), seed, 1)
            return {
                "prompt": f"<context>{answer}</context>\n{self.feature.prompt}",
                "response": claims,
            }
        row = {"prompt": self.feature.prompt, "response": answer, "samples": others[:SAMPLES]}
        return row | ({"peer": others[-1]} if self.title == "peers" else {})

    def quantifier(self, llm=None, **options):
        return self.feature.kind(llm, nli_model_name=STAND_IN, **self.feature.options, **options)

    def python(self):
        row, uq = self.row("python"), self.quantifier()
        given = {"sampled_responses": [row["samples"]]} if "samples" in row else {}
        given |= {"peer_responses": [[row["peer"]]]} if "peer" in row else {}
        return cpu_seconds(lambda: uq.score_sync([row["prompt"]], [row["response"]], **given))

    def guard(self):
        row = self.row("guard")
        peers = {"peers": [answering(row["peer"])]} if "peer" in row else {}
        uq = self.quantifier(answering(row["response"], row.get("samples")), **peers)
        guard = Guardrail(uq, threshold=0.5)
        return cpu_seconds(lambda: guard.invoke(row["prompt"]))[1]

    def command(self):
        scorers = {"documents": "groundedness", "long": "claim_support"}
        flags = ["--scorers", scorers[self.title]] if self.title in scorers else self.feature.flags
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            source = Path(folder) / "in.jsonl"
            source.write_text(json.dumps(self.row("command")))
            words = ["score", str(source), "-o", f"{folder}/out.csv", "--nli-model", STAND_IN]
            return cpu_seconds(lambda: app([*words, *flags], standalone_mode=False))[1]


def measure(case):
    comparer = WordComparer()
    with mock.patch.object(relations, "load_nli", return_value=comparer):
        result, python = case.python()
        assert not result[0].error, result[0].error
        tokens = sum(len(f"{q}{q}{a}{b}") // 4 + 3 for q, a, b in comparer.pairs)
        view = cpu_seconds(result[0]._repr_html_)[1] + cpu_seconds(result.to_df)[1]
        seconds = [python, case.guard(), case.command(), view]
    return [case.title, case.size, *(f"{1000 * each:,.0f}" for each in seconds), f"{tokens:,}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 30, 300])
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    arguments = parser.parse_args()
    lines = []
    for title in arguments.only:
        measure(Case(title, 2))  # for the imports
        lines += [measure(Case(title, size)) for size in arguments.sizes]
    times = ["Python, ms", "guard, ms", "command, ms", "notebook view, ms"]
    print_table(["answer", "size", *times, "NLI tokens"], lines)


if __name__ == "__main__":
    main()
