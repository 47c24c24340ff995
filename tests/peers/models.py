"""Scripted models with names, and a quantifier that needs no local model."""

from tests.support.fakes import ScriptedChat, WordComparer
from uqlm_like import BlackBoxUQ

PROMPT = "What is the capital of Australia?"


class NamedChat(ScriptedChat):
    model_name: str


def saying(name, answer, samples=None, **fields):
    """A model with this greedy answer and these samples. An exception as the answer is raised."""

    def script(_prompt, sample):
        if isinstance(answer, Exception):
            raise answer
        return answer if sample is None or not samples else samples[sample % len(samples)]

    return NamedChat(model_name=name, script=script, **fields)


def quantifier(llm=None, *peers, kind=BlackBoxUQ, **options):
    return kind(llm, peers=peers or None, nli=WordComparer(), **options)


async def row_of(llm, *peers, samples=5, prompt=PROMPT, run=None, **options):
    uq = quantifier(llm, *peers, **options)
    return (await uq.generate_and_score([prompt], samples, **run or {}))[0]
