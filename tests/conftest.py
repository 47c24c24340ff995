import asyncio
import math
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.fakes import WordComparer
from uqlm_like import needs
from uqlm_like.collectors import base, relations, screening
from uqlm_like.llm import variation
from uqlm_like.local import loading
from uqlm_like.scorers import registry

if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads slow down badly when they share cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def forget_users_scorers_and_collectors(monkeypatch):
    monkeypatch.setattr(registry, "_registry", dict(registry._registry))
    monkeypatch.setattr(base, "_collectors", dict(base._collectors))
    monkeypatch.setattr(needs, "_rests_on", dict(needs._rests_on))


@pytest.fixture(autouse=True)
def hear_interrupts():
    """A background job starts with SIGINT ignored, and a test that sends one would hang."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def trust_unvarying_models(monkeypatch):
    """Scripted models often give one reply whatever they are asked, which a run would find out."""
    monkeypatch.setattr(variation, "ROWS_BEFORE_A_PROBE", math.inf)


@pytest.fixture(autouse=True)
def real_models_are_marked(request, monkeypatch):
    """This keeps `pytest -m "not real_models"` quick, and free of downloads."""
    load, downloaded = loading._load, set()

    def watched(module, kind, name, *options):
        if "/" in name and not Path(name).is_absolute():
            downloaded.add(name)
        return load(module, kind, name, *options)

    monkeypatch.setattr(loading, "_load", watched)
    yield
    if not request.node.get_closest_marker("real_models"):
        assert not downloaded, "This test loads a model, so mark it with pytest.mark.real_models."


@pytest.fixture
def fake_nli(monkeypatch):
    """Words stand in for the default local models. This lists the NLI models that are loaded."""

    async def load_nli(name, _device):
        names.append(name)
        await asyncio.sleep(0)
        return WordComparer()

    names = []
    monkeypatch.setattr(relations, "load_nli", load_nli)
    monkeypatch.setattr(screening, "_screens", lambda _: False)
    return names
