"""A simulated model whose chance of being right on each question is known."""

import random

from tests.support.fakes import ScriptedChat


def knowledge(prompt):
    return random.Random(prompt).betavariate(0.5, 0.5)


def quiz_model(*, noise=0.35, **fields):
    """Samples agree with the answer as often as it is right; logprobs hint at that, noisily."""

    def script(prompt, sample):
        draws, known = random.Random(f"{prompt}/{sample}"), knowledge(prompt)
        if "Proposed answer" in prompt:
            return "True"
        if sample is None:
            hint = min(0.99, max(0.01, known + draws.gauss(0, noise)))
            return ("right" if draws.random() < known else "wrong"), hint
        if draws.random() < known:
            return script(prompt, None)[0], 0.9
        return f"guess{draws.randrange(6)}", 0.2

    return ScriptedChat(script=script, **fields)


def questions(count, start=0):
    return [f"Question {number}?" for number in range(start, start + count)]


def labels(result):
    return [row.response == "right" for row in result]
