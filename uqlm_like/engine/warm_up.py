"""Doing ahead what a run's first row would otherwise wait for. No request is sent."""

import asyncio
import contextlib
import importlib
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import HumanMessage

from uqlm_like.collectors.base import collectors_for
from uqlm_like.collectors.relations import warm_up_nli
from uqlm_like.collectors.setup import Setup
from uqlm_like.concurrency import together
from uqlm_like.llm.client import Client
from uqlm_like.llm.wrappers import routes_of

# These are imported when an answer first calls for them, which would stall the event loop.
_IMPORTED_LATE = (
    "cn2an",
    "pygments.lexers",
    "scipy.optimize",
    "uqlm_like.llm.handlers",
    "uqlm_like.parts.sql_code",
)


async def warm_up(setup: Setup) -> None:
    """Load the local models that any row of this setup can need, and run each once."""
    resources = setup.resources
    helpers = [resources.nli, resources.claim_decomposition_llm]
    helpers += [judge.llm for judge in setup.plan.judges]
    await together(asyncio.to_thread(_import_late_modules), _warm_up_collectors(setup))
    await warm_up_chat_models([setup.llm, *helpers], setup.client)
    for peer in resources.peers:
        await warm_up_chat_models([peer.llm], setup.client.peers[peer.name])


async def warm_up_chat_models(models: Iterable[Any], client: Client) -> None:
    """Make each model's client for this event loop, or load its weights if it is local."""
    from uqlm_like.local.chat import LocalChatModel

    for llm in (model for model in models if hasattr(model, "ainvoke")):
        with contextlib.suppress(TypeError):  # only a call's config will name this model
            client.endpoints(llm)
            for route in routes_of(llm):
                if isinstance(route.model, LocalChatModel):
                    await route.model._agenerate([HumanMessage("Hello")], max_tokens=1)


async def _warm_up_collectors(setup: Setup) -> None:
    for kind in collectors_for(setup.plan.needs | setup.plan.wants):
        await kind.warm_up(setup)
    if setup.settings.labels:  # a reply may mean a label without naming it
        await warm_up_nli(setup)


def _import_late_modules() -> None:
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
