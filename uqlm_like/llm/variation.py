"""Finding out that a server gives the same reply whatever the temperature.

Samples that always agree look like certainty. A model may really be sure of many prompts in a row,
so after that many, one open-ended prompt shows whether its samples can differ at all.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

OPEN_ENDED_PROMPT = (
    "Invent six nonsense words and a random five-digit number. Reply with those only, and begin "
    "with any letter you like."
)
OPEN_ENDED_SAMPLES = 5
ROWS_BEFORE_A_PROBE = 20


@dataclass
class Variation:
    """Whether one model's samples have been seen to differ."""

    varies: bool | None = None
    """None until a row or the probe has shown it."""
    unvaried_rows: int = 0
    _is_probing: bool = False

    async def note_unvaried(
        self, weight: int, probe: Callable[[], Awaitable[Sequence[str]]]
    ) -> None:
        """Count a row whose samples were all the same. `probe` samples the open-ended prompt."""
        while self._is_probing:  # noqa: ASYNC110 - the probe may run on another event loop
            await asyncio.sleep(0.02)
        self.unvaried_rows += weight
        if self.varies is not None or self.unvaried_rows < ROWS_BEFORE_A_PROBE:
            return
        self._is_probing, self.unvaried_rows = True, 0
        try:
            texts = await probe()
        finally:
            self._is_probing = False
        if len(set(texts)) > 1:
            self.varies = True
        elif len(texts) == OPEN_ENDED_SAMPLES and self.varies is None:
            self.varies = False
