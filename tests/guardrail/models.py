"""Models that are sure or unsure on cue."""

import itertools
import json

from langchain_core.callbacks import BaseCallbackHandler
from pydantic import BaseModel

from tests.support.fakes import ScriptedChat
from tests.support.server import completion
from uqlm_like import BlackBoxUQ, Guardrail

_ids = itertools.count()


class City(BaseModel):
    """A city."""

    name: str


def geography(prompt, sample):
    """Sure of France, and of nothing else. What must never be seen starts with "secret"."""
    if "France" in prompt:
        return "Paris" if sample != 3 else "secret sample"
    return "secret guess" if sample is None else f"secret sample {sample}"


def voting(llm=None, **options):
    return BlackBoxUQ(llm or ScriptedChat(script=geography), ["exact_match"], **options)


def guarding(llm=None, threshold=0.7, **options):
    return Guardrail(voting(llm), threshold, **options)


def call(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{next(_ids)}", "type": "function", "function": function}


def replying(script):
    """A server's handler. `script(body, sample)` gives each choice's text, `call` or calls."""

    def handle(body):
        samples = range(body.get("n") or 1) if body.get("temperature") else [None]
        answers = [script(body, sample) for sample in samples]
        reply = completion(body, [a if isinstance(a, str) else "" for a in answers])
        for choice, answer in zip(reply["choices"], answers, strict=True):
            if not isinstance(answer, str):
                calls = answer if isinstance(answer, list) else [answer]
                choice["message"] |= {"content": None, "tool_calls": calls}
                choice |= {"finish_reason": "tool_calls", "logprobs": None}
        return reply | {"id": f"chatcmpl-{next(_ids)}"}

    return handle


class Tokens(BaseCallbackHandler):
    def __init__(self):
        self.heard = []

    def on_llm_new_token(self, token, **_):
        self.heard.append(token)
