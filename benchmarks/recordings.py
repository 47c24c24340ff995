"""Reading recorded generations, and keeping NLI verdicts on disk between benchmark runs."""

import json
import sqlite3
from pathlib import Path

from uqlm_like.evidence import Evidence, Generation, Relation, Tokens
from uqlm_like.local.loading import load_nli

CACHE = Path(__file__).parent / "cache"
RECORDINGS = ("smollm2_triviaqa", "smollm2_svamp", "gpt35_nq")
NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def print_table(headings, lines):
    for line in (headings, ["---"] * len(headings), *lines):
        print(f"| {' | '.join(map(str, line))} |")
    print(flush=True)


def generation(record):
    tokens = None
    if record.get("logprobs"):
        tokens = Tokens(
            texts=record["tokens"],
            logprobs=record["logprobs"],
            alternatives=record.get("top"),
            entropies=record.get("entropies"),
        )
    truncated = record.get("finish_reason") == "length"
    return Generation(text=record["text"], tokens=tokens, truncated=truncated)


def read_recording(data, name, limit=None):
    """The evidence and the labels of one file in DATA/recorded."""
    records = read_jsonl(Path(data) / "recorded" / f"{name}.jsonl")[:limit]
    evidence = [
        Evidence(
            prompt=record["question"],
            answer=generation(record["greedy"]),
            samples=[generation(sample) for sample in record["samples"]],
        )
        for record in records
    ]
    return evidence, [record["correct"] for record in records]


class StoredNLI:
    """The real NLI model behind a table of its verdicts. For detection figures, never timings."""

    def __init__(self, name=NLI):
        CACHE.mkdir(exist_ok=True)
        self.name = name
        self.db = sqlite3.connect(CACHE / "nli.sqlite", timeout=120, check_same_thread=False)
        self.db.execute("pragma journal_mode=wal")
        self.db.execute("pragma synchronous=off")
        self.db.execute(
            "create table if not exists verdicts (pair text primary key, relation text)"
        )

    async def relate(self, question, pairs):
        keys = {pair: json.dumps([self.name, question, *pair]) for pair in pairs}
        query = "select relation from verdicts where pair = ?"
        found = {pair: self.db.execute(query, [key]).fetchone() for pair, key in keys.items()}
        if missing := [pair for pair, row in found.items() if row is None]:
            model = await load_nli(self.name, None)
            for pair, relation in zip(missing, await model.relate(question, missing), strict=True):
                found[pair] = [relation.model_dump_json()]
                self.db.execute("replace into verdicts values (?, ?)", [keys[pair], *found[pair]])
            self.db.commit()
        return [Relation.model_validate_json(found[pair][0]) for pair in pairs]
