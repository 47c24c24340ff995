"""The chunks that an annotating guard releases before its report."""

from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk

from uqlm_like.guardrail import replies
from uqlm_like.llm.reasoning import AnswerFinder, answer_span


class TokenRelease:
    """Turns the model's chunks into the guard's, which add up to the guard's message.

    Reasoning within the text is held back, as `invoke` leaves it out. Metadata and usage wait for
    the last chunk, since LangChain would add them up.
    """

    def __init__(self, run_message_id: str | None, as_blocks: bool) -> None:
        self._id, self._as_blocks = run_message_id, as_blocks
        self._finder = AnswerFinder()
        self._held: list[AIMessageChunk] = []
        self._has_begun = False
        self._block_index, self._block_type = -1, ""

    def release(self, chunk: AIMessageChunk) -> AIMessageChunk | None:
        """What can be handed on, now that this chunk has come."""
        if self._finder.start is not None or not (self._held or chunk.text):
            return self._own(chunk)
        self._held.append(chunk)
        self._finder.read(chunk.text)
        if self._finder.start is None:
            return None
        return self._own(self._take_held(self._finder.start, len(self._finder.text)))

    def last(self, message: AIMessage) -> AIMessageChunk:
        """The chunk with the report. If none came before it, it is the whole message."""
        if not self._has_begun:
            return replies.as_chunk(message)
        chunk = AIMessageChunk(content="")
        if self._held:
            chunk = self._take_held(*answer_span(self._finder.text))
        message.id = self._id
        report = {
            "response_metadata": dict(message.response_metadata),
            "usage_metadata": message.usage_metadata,
            "chunk_position": "last",
        }
        return self._own(chunk).model_copy(update=report)

    def _take_held(self, start: int, end: int) -> AIMessageChunk:
        (first, *rest), self._held = self._held, []
        return replies.with_text_within(first + rest if rest else first, start, end)

    def _own(self, chunk: AIMessageChunk) -> AIMessageChunk:
        # Streams use the id to see that the chunks and the message are the same answer.
        if not self._has_begun and chunk.id and not chunk.id.startswith("lc_"):
            self._id = chunk.id
        self._has_begun = True
        details = chunk.response_metadata
        kept = {k: details[k] for k in ("model_provider", "output_version") if k in details}
        changes: dict[str, Any] = {"id": self._id, "usage_metadata": None, "chunk_position": None}
        if self._as_blocks:
            changes["content"], kept["output_version"] = self._blocks_of(chunk), "v1"
        return chunk.model_copy(update=changes | {"response_metadata": kept})

    def _blocks_of(self, chunk: AIMessageChunk) -> list[dict[str, Any]]:
        """Blocks with equal indices are joined when the chunks are added up."""
        blocks = []
        for block in chunk.content_blocks:
            if block["type"] != self._block_type:
                self._block_index, self._block_type = self._block_index + 1, block["type"]
            blocks.append({"index": self._block_index, **block})
        return blocks
