"""Setting aside the samples of a model that cannot vary them."""

import contextlib

from langchain_core.messages import HumanMessage

from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.pieces import first_samples
from uqlm_like.collectors.setup import Setup
from uqlm_like.errors import RequestFailed
from uqlm_like.evidence import Evidence, Generation
from uqlm_like.llm.request import Ask
from uqlm_like.llm.variation import (
    OPEN_ENDED_PROMPT,
    OPEN_ENDED_SAMPLES,
    ROWS_BEFORE_A_PROBE,
    Variation,
)
from uqlm_like.needs import Need

_REASON = (
    "the model gives the same reply every time, even to an open-ended prompt, so its samples show "
    "nothing; check that the server honours the temperature and does not cache replies"
)


def _are_all_the_same(evidence: Evidence) -> bool:
    replies = (
        evidence.samples if len(evidence.samples) > 1 else (evidence.answer, *evidence.samples)
    )
    return len({reply and reply.text for reply in replies}) == 1


async def observe_variation(draft: Draft, before: Evidence) -> None:
    """Learn from the samples that were drawn since `before` whether the model varies them."""
    evidence = draft.evidence
    if len(evidence.samples) <= len(before.samples):
        return
    endpoint = draft.endpoints[0]

    async def probe() -> list[str]:
        temperature = draft.setup.settings.sampling_temperature
        ask = Ask(temperature, OPEN_ENDED_SAMPLES, max_tokens=32, purpose="probe")
        replies: dict[int, Generation] = {}
        with contextlib.suppress(RequestFailed):  # a probe that fails proves nothing
            messages = [HumanMessage(OPEN_ENDED_PROMPT)]
            await endpoint.for_plain_text().sample([*messages], ask, draft.bill, replies.update)
        draft.update()
        return [reply.text for reply in replies.values() if reply.text and not reply.refused]

    if not _are_all_the_same(evidence):
        endpoint.health.variation.varies = True
    else:
        was_found_out = before.failures.get(Need.SAMPLES) == _REASON
        weight = ROWS_BEFORE_A_PROBE if was_found_out else 1
        await endpoint.health.variation.note_unvaried(weight, probe)


def variation_behind(evidence: Evidence, setup: Setup) -> Variation | None:
    """What is known of the model that drew this row's samples, if they are all the same."""
    drawn_by = evidence.keys.get(Need.SAMPLES, {}).get("model")
    for endpoint in setup.endpoints:
        variation = endpoint.health.variation
        if endpoint.name == drawn_by and not variation.varies and evidence.samples:
            return variation if _are_all_the_same(evidence) else None
    return None


def without_unvaried(evidence: Evidence, setup: Setup) -> Evidence:
    """`evidence` without its samples, if their model has been found unable to vary them."""
    variation = variation_behind(evidence, setup)
    if variation is None or variation.varies is None:
        return evidence
    failures = evidence.failures | {str(Need.SAMPLES): _REASON}
    return first_samples(evidence, 0).replace(failures=failures)
