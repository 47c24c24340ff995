"""A quantifier as a step of a LangChain chain."""

from typing import TYPE_CHECKING

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from uqlm_like.concurrency import run_sync
from uqlm_like.errors import InputError
from uqlm_like.llm.prompts import Prompt, open_evidence
from uqlm_like.row import Row

if TYPE_CHECKING:
    from uqlm_like.quantifiers.base import Quantifier


def as_runnable(
    uq: "Quantifier", num_responses: int | None = None, adaptive: bool | None = None
) -> Runnable[Prompt, Row]:
    """A Runnable from one prompt to its scored row, for routing on the score yourself.

    A row that could not be scored has NaN confidence, so test `row.confidence >= threshold`.
    """
    if uq.llm is None:
        raise InputError(f"A chain step needs a model: {type(uq).__name__}(llm=...).")
    uq.plan(num_responses)

    async def ascore(prompt: Prompt, config: RunnableConfig) -> Row:
        evidence = open_evidence(prompt)
        run = uq.start(num_responses, adaptive=adaptive, config=config)
        await run.prepare()
        return (await run.score(0, evidence)).row

    def score(prompt: Prompt, config: RunnableConfig) -> Row:
        return run_sync(ascore(prompt, config))

    return RunnableLambda(score, afunc=ascore, name=type(uq).__name__)
