"""How long a small call takes when a large one has reached the same local model before it.

python benchmarks/sharing.py DATA
"""

import argparse
import asyncio
from pathlib import Path

import planted
from recordings import print_table
from timing import CLOCK_NAME, clock

from uqlm_like import BlackBoxUQ, LocalChatModel, LongTextUQ

HEAD_START = 0.2
SMALL_ROW = {
    "prompts": "What do plants take in from the air?",
    "responses": "Plants take in carbon dioxide.",
    "sampled_responses": ["They absorb CO2.", "Carbon dioxide gas.", "Mostly carbon monoxide."],
}


async def race(name, large, small):
    async def timed(call):
        start = clock()
        await call()
        return clock() - start

    await small()  # loads the models
    alone, start = await timed(small), clock()
    running = asyncio.create_task(timed(large))
    while clock() - start < HEAD_START:  # noqa: ASYNC110 - this clock may count CPU time
        await asyncio.sleep(0.01)
    behind, whole = await timed(small), await running
    return [name, f"{whole:.2f} s", f"{alone:.2f} s", f"{behind:.2f} s ({behind / whole:.0%})"]


async def measure(data):
    quiet, llm = {"show_progress_bars": False}, LocalChatModel()
    long_answer = planted.as_rows(planted.cases(data, "biographies", 1, 5, seed=0))
    lines = [
        await race(
            "Scoring 300 words against five samples",
            lambda: LongTextUQ().score(**long_answer, **quiet),
            lambda: BlackBoxUQ().score(**SMALL_ROW, **quiet),
        ),
        await race(
            "`LocalChatModel` writing 150 tokens",
            lambda: llm.ainvoke("Write a long story about a lighthouse.", max_tokens=150),
            lambda: llm.ainvoke("What is the capital of Peru?", max_tokens=8),
        ),
    ]
    print_table(["large call", CLOCK_NAME, "small call alone", "small call behind it"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    asyncio.run(measure(parser.parse_args().data))
