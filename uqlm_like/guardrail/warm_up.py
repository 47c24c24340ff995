"""Doing ahead what a guard's first call would otherwise wait for."""

from __future__ import annotations

import asyncio
import contextlib

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.warm_up import warm_up_chat_models
from uqlm_like.errors import InputError
from uqlm_like.guardrail.policy import Policy
from uqlm_like.guardrail.telemetry import event_logger
from uqlm_like.guardrail.tool_vote import voter


async def warm_up(policy: Policy, llm: ChatModel | None, *, has_tools: bool) -> None:
    """Get the quantifier, the guarded model, the vote on tool calls and the fallback ready."""
    await policy.uq.awarm_up()
    await warm_up_chat_models([llm], policy.uq.client)
    if has_tools or policy.unchecked_tools or policy.tool_threshold is not None:
        await voter(policy.uq).awarm_up()
    if warm_up_fallback := getattr(policy.fallback, "awarm_up", None):
        await warm_up_fallback()
    else:
        with contextlib.suppress(InputError):  # a function or a chain, which hides its models
            await warm_up_chat_models([policy.fallback], policy.uq.client)
    await asyncio.to_thread(event_logger)
