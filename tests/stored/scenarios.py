"""The runs behind the stored ensembles, checkpoints and marks.

Running this module with a release on the path writes that release's files into a folder.
"""

import asyncio
import json
import random
import sys
from pathlib import Path

from tests.support.fakes import ScriptedChat, WordComparer
from uqlm_like import BlackBoxUQ, EnsembleUQ, LLMJudge, LongTextUQ

QUESTIONS = [f"Question {number}?" for number in range(12)]


def _reply(prompt, sample):
    """The surer the model is of a question, the likelier each reply is "yes"."""
    if "Proposed answer" in prompt:
        return "True" if "True or False" in prompt else "Correct"
    sureness = random.Random(prompt).random()
    draw = random.Random(f"{prompt} {sample}")
    if sample is None:
        return "yes", 0.3 + 0.3 * sureness + 0.3 * draw.random()
    return "yes" if draw.random() < sureness else draw.choice(["no", "yes indeed", "never"])


def model():
    return ScriptedChat(script=_reply)


def checkpointed_runs(llm):
    """By name, a quantifier and the arguments of its run."""
    judged = ["entailment", "semantic_entropy", "p_true", LLMJudge(name="marker")]
    return {
        "judged": (BlackBoxUQ(llm, judged, nli=WordComparer(), system_prompt="Be brief."), {}),
        "default": (BlackBoxUQ(llm, nli=WordComparer()), {}),
        "adaptive": (EnsembleUQ(llm, ["exact_match", "min_probability"]), {"adaptive": True}),
        "claims": (LongTextUQ(llm, "claim", nli=WordComparer()), {}),
    }


def figures(result):
    return [[row.confidence, row.num_samples] for row in result]


async def _ensembles():
    prompts = [f"Labelled {number}?" for number in range(400)]
    correct = [random.Random(f"{p}!").random() < random.Random(p).random() * 1.3 for p in prompts]
    scorers = ["exact_match", "token_overlap", "min_probability"]
    rows = await EnsembleUQ(model(), scorers).generate_and_score(prompts, 10)
    with_threshold = EnsembleUQ(model(), scorers).fit(rows, correct)
    with_threshold.threshold = 0.6
    return {
        "unfitted": EnsembleUQ(model(), scorers, weights=[3, 1, 2]),
        "plain": EnsembleUQ(model(), scorers).fit(rows, correct),
        "threshold": with_threshold,
        "certificate": EnsembleUQ(model(), scorers).fit(rows, correct, max_error=0.25),
        "budget": EnsembleUQ(model(), scorers).fit(rows, correct, budget=3, max_error=0.25),
    }


async def _write(folder):
    scores = {}
    for name, ensemble in (await _ensembles()).items():
        ensemble.save(path := folder / f"ensemble-v2-{name}.json")
        loaded = EnsembleUQ.load(path, model())
        scores[path.name] = figures(await loaded.generate_and_score(QUESTIONS))
    for name, (uq, arguments) in checkpointed_runs(model()).items():
        path = folder / f"checkpoint-v1-{name}.sqlite"
        result = await uq.generate_and_score(QUESTIONS[:4], 5, checkpoint=path, **arguments)
        scores[path.name] = figures(result)
    lines = (f"{json.dumps(name)}: {json.dumps(rows)}" for name, rows in scores.items())
    (folder / "scores.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    asyncio.run(_write(Path(sys.argv[1])))
