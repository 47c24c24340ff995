"""Comparing texts by an encoder's token states: their mean, or token by token as BERTScore does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from uqlm_like.local import runtime
from uqlm_like.local.worker import Batcher, Job

Comparison = tuple[str, ...]
"""A text, then those to compare it with."""

Vector = NDArray[np.float32]

# The depth at which states match human judgements best: layer 17 of roberta-large's 24.
_BERT_SCORE_DEPTH = 0.7
_TEXTS_A_BATCH = 64
_TOKENS_AT_ONCE = 1024


def _size(text: str) -> int:
    return 1 + len(text) // 200


class _Encoder:
    """Compares the texts of all callers in shared batches."""

    def __init__(self, name: str, device: str | None = None, **config: Any) -> None:
        self._device = runtime.pick_device(device)
        self._model, self._tokenizer = runtime.load_checkpoint(
            transformers.AutoModel, name, self._device, torch.float32, **config
        )
        self._window = runtime.window_of(self._model, self._tokenizer)
        self._batcher = Batcher[Comparison, list[float]](
            self._work,
            capacity=_TEXTS_A_BATCH,
            size=lambda texts: sum(map(_size, texts)),
        )

    async def compare(self, text: str, others: Sequence[str]) -> list[float]:
        """The likeness of `text` to each of `others`."""
        [found] = await self._batcher.run([(text, *others)])
        return found

    def _likeness(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        """Of two texts, from the token states of each of their windows."""
        raise NotImplementedError

    def _states(self, texts: list[str]) -> list[list[Tensor]]:
        """A text longer than the model's window is read window by window."""
        encoded = self._tokenizer(
            texts,
            truncation=True,
            max_length=self._window,
            return_overflowing_tokens=True,
            split_special_tokens=True,
        )
        owners = encoded.pop("overflow_to_sample_mapping")
        windows = [{name: rows[i] for name, rows in encoded.items()} for i in range(len(owners))]
        lengths = list(map(len, encoded["input_ids"]))
        states: list[list[Tensor]] = [[] for _ in texts]
        for indices in runtime.length_sorted_batches(lengths, runtime.token_budget(self._device)):
            batch = runtime.padded(self._tokenizer, [windows[i] for i in indices], self._device)
            for index, row in zip(indices, self._model(**batch).last_hidden_state, strict=True):
                states[owners[index]].append(row[: lengths[index]])
        return states

    @torch.inference_mode()
    def _work(self, jobs: list[Job[Comparison, list[float]]]) -> None:
        states = iter(self._states([text.strip() for job in jobs for text in job.request]))
        for job in jobs:
            first, *others = (next(states) for _ in job.request)
            job.finish([float(self._likeness(first, other).clamp(-1, 1)) for other in others])


class Embedder(_Encoder):
    """The cosine of the mean token states."""

    def __init__(self, name: str, device: str | None = None) -> None:
        super().__init__(name, device)
        self._vector_batcher = Batcher[str, Vector](
            self._make_vectors, capacity=_TEXTS_A_BATCH, size=_size
        )

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """For each text a vector of length 1, so that the product of two is their cosine."""
        return await self._vector_batcher.run(texts)

    @torch.inference_mode()
    def _make_vectors(self, jobs: list[Job[str, Vector]]) -> None:
        states = self._states([job.request.strip() for job in jobs])
        means = torch.stack([torch.cat(windows).mean(0) for windows in states])
        for job, vector in zip(jobs, torch.nn.functional.normalize(means).cpu(), strict=True):
            job.finish(vector.numpy())

    def _likeness(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        return torch.cosine_similarity(torch.cat(first).mean(0), torch.cat(second).mean(0), dim=0)


class BertScorer(_Encoder):
    """The F1 of Zhang et al. (2020), without weights or rescaling."""

    def __init__(self, name: str, device: str | None = None) -> None:
        config = runtime.pretrained(transformers.AutoConfig, name)
        depth = max(1, round(_BERT_SCORE_DEPTH * config.num_hidden_layers))
        super().__init__(name, device, num_hidden_layers=depth)

    def _states(self, texts: list[str]) -> list[list[Tensor]]:
        # To RoBERTa, a word is another token without the space before it.
        return super()._states([f" {text}" for text in texts])

    def _likeness(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        precision, recall = _mean_best_match(first, second), _mean_best_match(second, first)
        return (2 * precision * recall / (precision + recall)).nan_to_num()


def _mean_best_match(own: list[Tensor], other: list[Tensor]) -> Tensor:
    """A window's first and last tokens are markers: they can be matched, but seek no match."""
    seekers = torch.nn.functional.normalize(torch.cat([window[1:-1] for window in own]))
    targets = torch.nn.functional.normalize(torch.cat(other))
    return torch.cat(
        [(part @ targets.T).amax(1) for part in torch.split(seekers, _TOKENS_AT_ONCE)]
    ).mean()
