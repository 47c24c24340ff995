"""Entailment by a sequence-classification checkpoint."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

from uqlm_like.errors import InputError, Unscorable
from uqlm_like.evidence import DIFFERENT, Relation
from uqlm_like.local import deberta, runtime
from uqlm_like.local.worker import Batcher, Job

Pair = tuple[str, str, str]
"""A question, a premise and a hypothesis."""

# No token is this long, so longer texts are refused without tokenizing them.
_MOST_CHARACTERS_A_TOKEN = 32


class NLIModel:
    """Compares the pairs of all callers in shared batches."""

    def __init__(self, name: str, device: str | None = None, dtype: str | None = None) -> None:
        self._device = runtime.pick_device(device)
        self._model, self._tokenizer = runtime.load_checkpoint(
            transformers.AutoModelForSequenceClassification,
            name,
            self._device,
            runtime.pick_dtype(dtype, self._device, on_cuda=torch.float16),
        )
        self._entailment, self._contradiction = _find_labels(name, self._model.config.id2label)
        self._window = runtime.window_of(self._model, self._tokenizer)
        self._forward = self._fastest_forward()
        self._batcher = Batcher[Pair, Relation](self._work, capacity=256)

    async def relate(self, question: str, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        """How each premise bears on its hypothesis, both read as answers to `question`."""
        return await self._batcher.run([(question, *pair) for pair in pairs])

    def _plain_forward(self, **batch: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self._model(**batch).logits
        return logits

    @torch.inference_mode()
    def _fastest_forward(self) -> Callable[..., torch.Tensor]:
        """The fast pass reads transformers' internals, so it has to prove itself at each load."""
        if deberta.suits(self._model.config):
            pairs = [("", "It rains.", "It is wet."), ("Who won?", "The red team did.", "Blue.")]
            batch = runtime.padded(self._tokenizer, [*map(self._encode, pairs)], self._device)
            tolerance = 1e-3 if self._model.dtype == torch.float32 else 0.25
            with contextlib.suppress(AttributeError, TypeError, RuntimeError):
                fast = deberta.FastDeberta(self._model)
                if torch.allclose(fast(**batch), self._plain_forward(**batch), atol=tolerance):
                    return fast
        return self._plain_forward

    def _encode(self, pair: Pair) -> Any:
        """The pair's tokens. To fit the window, the question is cut and the answers never."""
        question, premise, hypothesis = pair
        if len(premise) + len(hypothesis) <= self._window * _MOST_CHARACTERS_A_TOKEN:
            for lead in dict.fromkeys([question, question[len(question) // 2 :], ""]):
                encoding = self._tokenizer(
                    f"{lead} {premise}".strip(),
                    f"{lead} {hypothesis}".strip(),
                    split_special_tokens=True,
                    verbose=False,
                )
                if len(encoding["input_ids"]) <= self._window:
                    return encoding
        raise Unscorable(f"two answers do not fit the NLI model's window of {self._window} tokens")

    def _unreadable(self, text: str) -> list[str]:
        """The pieces that become the unknown token. To the model, all such pieces look equal."""
        encoding = self._tokenizer(text, return_offsets_mapping=True, verbose=False)
        spans = zip(encoding["input_ids"], encoding["offset_mapping"], strict=True)
        unknown = self._tokenizer.unk_token_id
        return [text[start:end].strip() for token, (start, end) in spans if token == unknown]

    @torch.inference_mode()
    def _work(self, jobs: list[Job[Pair, Relation]]) -> None:
        encoded = []
        for job in jobs:
            try:
                encoding = self._encode(job.request)
            except Unscorable as too_long:
                job.finish(too_long)
                continue
            _, premise, hypothesis = job.request
            has_unknown = self._tokenizer.unk_token_id in encoding["input_ids"]
            if has_unknown and any(piece not in premise for piece in self._unreadable(hypothesis)):
                job.finish(DIFFERENT)
            else:
                encoded.append((job, encoding))
        lengths = [len(encoding["input_ids"]) for _, encoding in encoded]
        for indices in runtime.length_sorted_batches(lengths, runtime.token_budget(self._device)):
            if live := [encoded[i] for i in indices if not encoded[i][0].future.done()]:
                batch = runtime.padded(
                    self._tokenizer, [tokens for _, tokens in live], self._device
                )
                probabilities = self._forward(**batch).float().softmax(-1).tolist()
                for (job, _), row in zip(live, probabilities, strict=True):
                    job.finish(self._relation(row))

    def _relation(self, probabilities: list[float]) -> Relation | Unscorable:
        if not all(map(math.isfinite, probabilities)):
            return Unscorable("the NLI model overflowed; set UQLM_LIKE_DTYPE=float32")
        entailment = probabilities[self._entailment]
        return Relation(
            entails=entailment == max(probabilities),
            entailment=entailment,
            contradiction=None
            if self._contradiction is None
            else probabilities[self._contradiction],
        )


def _find_labels(name: str, id2label: dict[int, str]) -> tuple[int, int | None]:
    def position(*stems: str) -> int | None:
        return next(
            (int(i) for i, label in id2label.items() if label.lower().startswith(stems)), None
        )

    entailment = position("entail", "support")
    if entailment is None and len(id2label) == 2 and "minicheck" in name.lower():
        entailment = 1  # these checkpoints only number their labels
    if entailment is None:
        raise InputError(
            f"{name!r} cannot compare meanings: none of its labels {list(id2label.values())} is "
            "'entailment'. Choose an NLI checkpoint, or name the labels in its config's id2label."
        )
    return entailment, position("contradict", "refute")
