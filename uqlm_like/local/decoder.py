"""Generating answers with their token statistics from a causal language model."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from langchain_core.exceptions import ContextOverflowError

from uqlm_like.local import runtime
from uqlm_like.local.contexts import Context, Ids, Rows, TokenTree, fits_a_tree
from uqlm_like.local.decoding import Completion, Request
from uqlm_like.local.worker import Batcher, Job

_SEQUENCES_A_BATCH = 96
_NEW_PROMPT_TOKENS_A_BATCH = 2048


@dataclass
class _Branch:
    """One answer while it is being written."""

    job: Job[Request, list[Completion]]
    ids: Ids
    draws: random.Random
    completion: Completion
    written: list[int] = field(default_factory=list)
    done: bool = False


class Decoder:
    """Serves the requests of all callers in shared batches."""

    def __init__(self, name: str, device: str | None = None, dtype: str | None = None) -> None:
        place = runtime.pick_device(device)
        self._model, self._tokenizer = runtime.load_checkpoint(
            transformers.AutoModelForCausalLM,
            name,
            place,
            runtime.pick_dtype(dtype, place, on_cuda=torch.bfloat16),
        )
        config = self._model.config
        self._window = getattr(config.get_text_config(), "max_position_embeddings", None) or 2**20
        stops = self._model.generation_config.eos_token_id
        self._stop_ids = {
            *(stops if isinstance(stops, list) else [stops]),
            self._tokenizer.eos_token_id,
        }
        self._is_tree = fits_a_tree(config)
        self._context: Context = TokenTree(self._model) if self._is_tree else Rows(self._model)
        self.batcher = Batcher[Request, list[Completion]](
            self._work, capacity=_SEQUENCES_A_BATCH, size=lambda request: request.n, linger=0.01
        )

    def _encode(self, request: Request) -> Ids:
        tokenizer = self._tokenizer
        # Mistral's own tokenizer has its chat format in code, and no template.
        if tokenizer.chat_template or type(tokenizer).__name__.startswith("MistralCommon"):
            encoded = tokenizer.apply_chat_template(
                request.messages, tokenize=True, add_generation_prompt=True, return_dict=True
            )
        else:
            text = "\n\n".join(message["content"] for message in request.messages)
            encoded = tokenizer(text, verbose=False)
        ids = tuple(encoded["input_ids"])
        if len(ids) >= self._window:
            raise ContextOverflowError(
                f"The prompt has {len(ids)} tokens and the model reads {self._window}."
            )
        if not ids:
            raise ValueError("The prompt is empty.")
        return ids

    @torch.inference_mode()
    def _work(self, jobs: list[Job[Request, list[Completion]]]) -> None:
        by_prompt: dict[Ids, list[_Branch]] = defaultdict(list)
        for job in jobs:
            try:
                prompt = self._encode(job.request)
            except Exception as error:  # a chat template raises what it likes
                job.finish(error)
                continue
            seed = job.request.seed
            for index in range(job.request.n):
                draws = random.Random(None if seed is None else f"{seed + index}:{prompt}")
                by_prompt[prompt].append(_Branch(job, prompt, draws, Completion(len(prompt))))
        for prompts in self._groups(list(by_prompt)):
            self._context.begin(prompts)
            self._write([branch for prompt in prompts for branch in by_prompt[prompt]])

    def _groups(self, prompts: list[Ids]) -> list[list[Ids]]:
        """Prompts to continue together. In a tree, each token pays attention to all the others."""
        groups: list[list[Ids]] = []
        room = 0
        for prompt in prompts:
            shared = _common_length(prompt, groups[-1][-1]) if groups else 0
            room -= len(prompt) - shared
            if room < 0 or not self._is_tree:
                groups.append([])
                room = _NEW_PROMPT_TOKENS_A_BATCH - len(prompt)
            groups[-1].append(prompt)
        return groups

    def _write(self, branches: list[_Branch]) -> None:
        siblings: dict[int, list[_Branch]] = defaultdict(list)
        for branch in branches:
            siblings[id(branch.job)].append(branch)
        while branches := [b for b in branches if not b.done and not b.job.future.done()]:
            row_of = {ids: row for row, ids in enumerate(dict.fromkeys(b.ids for b in branches))}
            logits, states = self._context.advance(list(row_of))
            logprobs = logits.float().log_softmax(-1)
            entropies = torch.special.entr(logprobs.exp()).sum(-1).tolist()
            rows = [row_of[branch.ids] for branch in branches]
            tokens = _choose(logprobs[rows], branches)
            chosen = logprobs[rows, tokens].tolist()
            best = logprobs.topk(max(branch.job.request.top_logprobs for branch in branches))
            best_ids, best_logprobs = best.indices.tolist(), best.values.tolist()
            for branch, row, token, logprob in zip(branches, rows, tokens, chosen, strict=True):
                request = branch.job.request
                if request.hidden_state:
                    branch.completion.hidden_state = states[row].float().tolist()
                if branch.completion.finish_reason or token in self._stop_ids:
                    self._finish(branch)
                else:
                    top = zip(
                        best_ids[row][: request.top_logprobs], best_logprobs[row], strict=False
                    )
                    entry = self._entry(token, logprob) | {
                        "entropy": entropies[row],
                        "top_logprobs": [self._entry(*choice) for choice in top],
                    }
                    self._extend(branch, token, entry)
                family = siblings[id(branch.job)]
                if branch.done and all(member.done for member in family):
                    branch.job.finish([member.completion for member in family])

    def _entry(self, token: int, logprob: float) -> dict[str, Any]:
        return {"token": self._tokenizer.decode([token]), "logprob": logprob}

    def _extend(self, branch: _Branch, token: int, entry: dict[str, Any]) -> None:
        request, completion = branch.job.request, branch.completion
        branch.ids += (token,)
        branch.written.append(token)
        completion.tokens.append(entry)
        text = self._decode(branch.written) if request.stop else ""
        if cuts := [text.index(stop) for stop in request.stop if stop in text]:
            answer = text[: min(cuts)]
            # Part of a character decodes as long as all of it, so lengths cannot be compared.
            while branch.written and self._decode(branch.written[:-1]).startswith(answer):
                branch.written.pop()
                completion.tokens.pop()
            self._finish(branch)
            completion.text = answer
        elif len(branch.written) >= request.max_tokens or len(branch.ids) >= self._window:
            completion.finish_reason = "length"
            # The state at the final token takes one more step.
            if not request.hidden_state:
                self._finish(branch)

    def _finish(self, branch: _Branch) -> None:
        branch.done = True
        branch.completion.text = self._decode(branch.written)
        branch.completion.finish_reason = branch.completion.finish_reason or "stop"

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))


def _choose(logprobs: torch.Tensor, branches: Sequence[_Branch]) -> list[int]:
    """Each branch's next token. Its own random draws keep it independent of its batch."""
    temperatures = logprobs.new_tensor([branch.job.request.temperature for branch in branches])
    draws = logprobs.new_tensor([branch.draws.random() for branch in branches])
    cumulative = (logprobs / temperatures.clamp(min=1e-4)[:, None]).softmax(-1).cumsum(-1)
    sampled = torch.searchsorted(cumulative, draws[:, None] * cumulative[:, -1:])[:, 0]
    return torch.where(temperatures > 0, sampled, logprobs.argmax(-1)).tolist()


def _common_length(first: Ids, second: Ids) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
