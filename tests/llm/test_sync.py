"""The blocking forms of the async methods."""

import asyncio
import os
import signal
import threading

import pytest
from langchain_core.callbacks import get_usage_metadata_callback

from tests.llm.service import matching
from tests.support.fakes import answering


def test_ctrl_c_cancels_the_requests_and_keeps_the_finished_rows(serve):
    has_row, is_cancelled = threading.Event(), threading.Event()

    async def script(request):
        if request.prompt == "quick":
            return "A"
        try:
            if request.temperature == 0:
                await asyncio.to_thread(has_row.wait)
                await asyncio.sleep(0.05)
                os.kill(os.getpid(), signal.SIGINT)
            await asyncio.Event().wait()
        finally:
            is_cancelled.set()

    uq = matching(serve(script).model())
    with pytest.raises(KeyboardInterrupt) as caught:
        uq.generate_and_score_sync(["quick", "slow"], 1, on_row=lambda _: has_row.set())

    assert [row.prompt for row in caught.value.partial_result] == ["quick"]
    assert is_cancelled.wait(10)
    assert uq.generate_and_score_sync(["quick"], 1)[0].confidence == 1


def test_a_callback_in_the_callers_context_hears_a_sync_call(serve):
    with get_usage_metadata_callback() as meter:
        [row] = matching(serve(lambda _: "A", "anthropic").model()).generate_and_score_sync("Q?", 2)
    assert meter.usage_metadata["m"]["input_tokens"] == row.input_tokens == 30


def test_a_sync_call_inside_another_raises_instead_of_hanging():
    uq = matching(answering("A"))
    with pytest.raises(RuntimeError, match="await the async form"):
        uq.generate_and_score_sync("Q?", on_row=lambda _: uq.generate_and_score_sync("Q?"))
