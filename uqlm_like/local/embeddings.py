"""Sentence embeddings: the mean of an encoder's token states."""

from collections.abc import Sequence

import torch
import transformers

from uqlm_like.errors import Unscorable
from uqlm_like.local import runtime
from uqlm_like.local.worker import Batcher, Job


class Embedder:
    """Embeds the texts of all callers in shared batches."""

    def __init__(self, name: str, device: str | None = None) -> None:
        self._device = runtime.pick_device(device)
        self._model, self._tokenizer = runtime.load_checkpoint(
            transformers.AutoModel, name, self._device, torch.float32
        )
        self._window = runtime.window_of(self._model, self._tokenizer)
        self._batcher = Batcher[str, torch.Tensor](self._work, capacity=256)

    async def cosines(self, text: str, others: Sequence[str]) -> list[float]:
        """The cosine of `text` with each of `others`."""
        first, *rest = await self._batcher.run([text, *others])
        return [float(torch.cosine_similarity(first, other, dim=0).clamp(-1, 1)) for other in rest]

    @torch.inference_mode()
    def _work(self, jobs: list[Job[str, torch.Tensor]]) -> None:
        encoded = []
        for job in jobs:
            encoding = self._tokenizer(job.request, verbose=False)
            if len(encoding["input_ids"]) > self._window:
                limit = f"the embedding model's window of {self._window} tokens"
                job.finish(Unscorable(f"an answer does not fit {limit}"))
            else:
                encoded.append((job, encoding))
        lengths = [len(encoding["input_ids"]) for _, encoding in encoded]
        for indices in runtime.length_sorted_batches(lengths, runtime.token_budget(self._device)):
            batch = runtime.padded(self._tokenizer, [encoded[i][1] for i in indices], self._device)
            states = self._model(**batch).last_hidden_state.cpu()
            for index, row in zip(indices, states, strict=True):
                encoded[index][0].finish(row[: lengths[index]].mean(0))
