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
# A core is at full speed with this many tokens, and more would only keep other callers waiting.
_TOKENS_A_CORE = 320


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
        self._batcher = Batcher[Pair, Relation](
            self._work, capacity=self._tokens_a_turn(), size=_estimated_tokens
        )

    async def relate(self, question: str, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        """How each premise bears on its hypothesis, both read as answers to `question`."""
        return await self._batcher.run([(question, *pair) for pair in pairs])

    def _tokens_a_turn(self) -> int:
        # The plain pass runs each length apart, so it needs more pairs to fill its batches.
        if self._device.type == "cpu" and isinstance(self._forward, deberta.FastDeberta):
            return _TOKENS_A_CORE * torch.get_num_threads()
        return 2 * runtime.token_budget(self._device)

    def _plain_forward(self, encodings: Sequence[Any]) -> torch.Tensor:
        return runtime.in_padded_batches(
            lambda batches: torch.cat([self._model(**batch).logits for batch in batches]),
            self._tokenizer,
            encodings,
            self._device,
        )

    @torch.inference_mode()
    def _fastest_forward(self) -> Callable[[Sequence[Any]], torch.Tensor]:
        """The fast pass reads transformers' internals, so it has to prove itself at each load."""
        if deberta.suits(self._model.config):
            pairs = [("", "It rains.", "It is wet."), ("", "The red team won.", "Blue did.")]
            encodings = [*map(self._encode, pairs)]
            tolerance = 1e-3 if self._model.dtype == torch.float32 else 0.25
            with contextlib.suppress(AttributeError, TypeError, RuntimeError):
                fast = deberta.FastDeberta(self._model, self._tokenizer, self._window)
                if torch.allclose(fast(encodings), self._plain_forward(encodings), atol=tolerance):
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
        if encoded:
            logits = self._forward([encoding for _, encoding in encoded])
            for (job, _), row in zip(encoded, logits.float().softmax(-1).tolist(), strict=True):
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


def _estimated_tokens(pair: Pair) -> int:
    """A token has about four bytes in most scripts, and a pair has three markers."""
    question, premise, hypothesis = pair
    return len(f"{question}{question}{premise}{hypothesis}".encode(errors="replace")) // 4 + 3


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
