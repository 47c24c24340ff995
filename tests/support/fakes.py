"""A scripted chat model and comparer, for tests that are not about real models."""

import asyncio
import math
from collections import Counter
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from uqlm_like.evidence import DIFFERENT, SAME, Evidence, Generation, Tokens
from uqlm_like.text import words

SMALL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def logprobs_for(text, probability=0.8):
    """OpenAI's list with one token a word, each at `probability`."""
    tokens = [word if i == 0 else f" {word}" for i, word in enumerate(text.split(" "))]
    chosen = math.log(probability)
    other = {"token": "?", "logprob": math.log((1 - probability) / 2 or 1e-12)}
    return [
        {"token": t, "logprob": chosen, "top_logprobs": [{"token": t, "logprob": chosen}, other]}
        for t in tokens
    ]


class ScriptedChat(BaseChatModel):
    """Answers with `script(prompt, sample)`, where `sample` is None for the greedy answer and
    counts up for each prompt's samples. The script returns a text, a (text, probability) pair or
    a message, or raises. `calls` lists each request.
    """

    script: Any
    temperature: float | None = 0.7
    n: int = 1
    delay: float = 0
    calls: list = Field(default_factory=list)
    drawn: Counter = Field(default_factory=Counter)

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.calls.append(
            {"messages": messages, "temperature": self.temperature, "n": self.n, **options}
        )
        prompt, generations = str(messages[-1].text), []
        for _ in range(self.n):
            sample = self.drawn[prompt] if self.temperature else None
            self.drawn[prompt] += bool(self.temperature)
            generations.append(ChatGeneration(message=self._message(prompt, sample, options)))
        return ChatResult(generations=generations)

    async def _agenerate(self, messages, stop=None, run_manager=None, **options):
        await asyncio.sleep(self.delay)
        return self._generate(messages, stop, **options)

    def _message(self, prompt, sample, options):
        reply = self.script(prompt, sample)
        if isinstance(reply, AIMessage):
            return reply
        text, probability = reply if isinstance(reply, tuple) else (reply, 0.8)
        logprobs = {"content": logprobs_for(text, probability)} if options.get("logprobs") else None
        usage = {"input_tokens": 10, "output_tokens": self.n, "total_tokens": 10 + self.n}
        return AIMessage(text, response_metadata={"logprobs": logprobs}, usage_metadata=usage)


class OneAtATime(ScriptedChat):
    """With a seed, each sample is a request of its own."""

    seed: int | None = 1


def answering(answer, samples=None, **fields):
    """A model that gives every prompt this greedy answer, and these samples in turn."""
    samples = samples or [answer]
    return ScriptedChat(
        script=lambda _, i: answer if i is None else samples[i % len(samples)], **fields
    )


class WordComparer:
    """A premise entails a hypothesis when it has all its words. `pairs` lists what was asked."""

    def __init__(self):
        self.pairs = []

    async def relate(self, question, pairs):
        self.pairs += [(question, *pair) for pair in pairs]
        return [SAME if set(words(b)) <= set(words(a)) else DIFFERENT for a, b in pairs]


def generation(text, *probabilities, **token_fields):
    tokens = None
    if probabilities:
        logprobs = [math.log(p) for p in probabilities]
        tokens = Tokens(texts=["x"] * len(logprobs), logprobs=logprobs, **token_fields)
    return Generation(text=text, tokens=tokens)


def evidence(answer, samples=(), **fields):
    answer, *samples = [generation(g) if isinstance(g, str) else g for g in (answer, *samples)]
    return Evidence(prompt="Q?", answer=answer, samples=samples, **fields)
