import contextlib

import pytest

from tests.llm.service import Service
from uqlm_like.llm import retries


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture
def serve(monkeypatch):
    """Starts a `Service`, and shortens the waits between retries."""
    monkeypatch.setattr(retries, "_FIRST_WAIT", 0.005)
    with contextlib.ExitStack() as stack:
        yield lambda script, provider="openai": stack.enter_context(Service(provider, script))
