"""Generating answers with their token statistics from a causal language model."""

import random
import time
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
_PROMPT_TOKENS_A_BATCH = 2048
_SECONDS_A_TURN = 0.1


@dataclass(eq=False)
class _Branch:
    """One answer while it is being written."""

    job: Job[Request, list[Completion]]
    siblings: list["_Branch"] = field(repr=False)
    """All the answers to its request, itself among them."""
    prompt: Ids
    ids: Ids
    draws: random.Random
    completion: Completion
    written: list[int] = field(default_factory=list)
    done: bool = False


class Decoder:
    """Serves the requests of all callers in one batch, which they join and leave as they come."""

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
        self._waiting: list[_Branch] = []
        self._writing: list[_Branch] = []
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
    def _work(self, jobs: list[Job[Request, list[Completion]]]) -> int:
        """Write for one turn, and return how many answers are not finished yet."""
        for job in jobs:
            try:
                self._waiting += self._branches(job)
            except Exception as error:  # a chat template raises what it likes
                job.finish(error)
        turn_ends = time.monotonic() + _SECONDS_A_TURN
        try:
            self._start_waiting()
            while self._writing:
                self._step(self._writing)
                self._writing = _unfinished(self._writing)
                if time.monotonic() >= turn_ends:
                    break
        except Exception as error:
            for branch in self._writing:
                branch.job.finish(error)
            self._writing = []
        return len(self._waiting) + len(self._writing)

    def _branches(self, job: Job[Request, list[Completion]]) -> list[_Branch]:
        prompt, seed = self._encode(job.request), job.request.seed
        completions = [Completion(len(prompt)) for _ in range(job.request.n)]
        seeds = [None if seed is None else f"{seed + i}:{prompt}" for i in range(job.request.n)]
        siblings: list[_Branch] = []
        siblings += (
            _Branch(job, siblings, prompt, prompt, random.Random(own_seed), completion)
            for own_seed, completion in zip(seeds, completions, strict=True)
        )
        return siblings

    def _start_waiting(self) -> None:
        """Add to the batch the oldest prompts that it has room for."""
        continuing, waiting = _unfinished(self._writing), _unfinished(self._waiting)
        prompts = {branch.prompt for branch in continuing}
        joining: list[Ids] = []
        for prompt in dict.fromkeys(branch.prompt for branch in waiting):
            if prompts and not (self._is_tree and _share_a_tree({*prompts, prompt})):
                break
            prompts.add(prompt)
            joining.append(prompt)
        self._writing = continuing + [branch for branch in waiting if branch.prompt in joining]
        self._waiting = [branch for branch in waiting if branch.prompt not in joining]
        if joining:
            self._context.begin(joining, [branch.ids for branch in continuing])

    def _step(self, branches: list[_Branch]) -> None:
        """Give each branch its next token."""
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
                top = zip(best_ids[row][: request.top_logprobs], best_logprobs[row], strict=False)
                entry = self._entry(token, logprob) | {
                    "entropy": entropies[row],
                    "top_logprobs": [self._entry(*choice) for choice in top],
                }
                self._extend(branch, token, entry)
            if branch.done and all(sibling.done for sibling in branch.siblings):
                branch.job.finish([sibling.completion for sibling in branch.siblings])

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


def _unfinished(branches: list[_Branch]) -> list[_Branch]:
    return [branch for branch in branches if not branch.done and not branch.job.future.done()]


def _share_a_tree(prompts: set[Ids]) -> bool:
    """Whether these are few enough tokens, given that in a tree each attends to all the others.

    The longest prompt is not counted, so that it cannot keep a short one waiting.
    """
    ordered = sorted(prompts)
    shared = sum(map(_common_length, ordered, ordered[1:]))
    lengths = list(map(len, ordered))
    return sum(lengths) - max(lengths) - shared <= _PROMPT_TOKENS_A_BATCH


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
