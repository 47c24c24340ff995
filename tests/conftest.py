import pytest
from hypothesis import settings

from uqlm_like.scorers import base

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def forget_users_scorers(monkeypatch):
    monkeypatch.setattr(base, "_registry", dict(base._registry))
