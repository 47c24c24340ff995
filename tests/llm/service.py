"""A loopback server that follows one script in any provider's wire format."""

import inspect
import itertools

import pytest
from aiohttp import web
from pydantic import BaseModel

from tests.llm.wires import WIRES, Answer
from tests.support.server import Server
from uqlm_like import BlackBoxUQ


class City(BaseModel):
    """A city."""

    name: str
    size: int


class Service(Server):
    """`script(request)` gives a text or `Answer` for all choices, a list, or a response.

    `requests` lists what was asked.
    """

    def __init__(self, provider, script):
        super().__init__(self._follow)
        self.wire, self.script, self.requests = WIRES[provider], script, []
        self.error = self.wire.error

    async def _follow(self, body):
        request = self.wire.read(body)
        self.requests.append(request)
        said = self.script(request)
        said = await said if inspect.isawaitable(said) else said
        if isinstance(said, web.StreamResponse | dict):
            return said
        said = said if isinstance(said, list) else [said] * request.n
        return self.wire.reply(request, [Answer(s) if isinstance(s, str) else s for s in said])

    def model(self, **options):
        return self.wire.model(self.url, **options)

    @property
    def sample_requests(self):
        return [request for request in self.requests if request.temperature != 0]


def providers(having=None):
    """Runs a test for each provider, or for those whose wire has this flag."""
    names = [name for name, wire in WIRES.items() if not having or getattr(wire, having)]
    return pytest.mark.parametrize("provider", names)


def in_turn(greedy, *samples):
    """A script with one greedy answer, and these samples over and over."""
    turns = itertools.cycle(samples)
    return lambda r: greedy if r.temperature == 0 else [next(turns) for _ in range(r.n)]


def matching(llm, **options):
    """A quantifier that needs no local model."""
    return BlackBoxUQ(llm, ["exact_match"], **options)


async def row_of(llm, samples=2, prompt="Q?", **options):
    return (await matching(llm, **options).generate_and_score([prompt], samples))[0]
