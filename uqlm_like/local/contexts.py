"""Running a causal language model on many sequences that share their beginnings."""

import inspect
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer

Ids = tuple[int, ...]

_ROOT = -1
_TOKENS_A_PASS = 512
_RECENT_PROMPTS = 32
_SPARE_TOKENS = 2048


class Context(Protocol):
    """The model's memory of the sequences that it is continuing."""

    def begin(self, prompts: Sequence[Ids], continuing: Sequence[Ids]) -> None:
        """Start work on these prompts, beside the sequences that are still being written."""

    def advance(self, sequences: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        """The next-token logits and the last layer's state at the end of each distinct sequence."""


def _cache_name(model: Any) -> str:
    """transformers is renaming it, model by model."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class _RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's keys and values with room to grow, as copying them at each step is slow."""

    _room: Tensor | None = None

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        used = self.get_seq_length()
        size = used + keys.shape[-2]
        if self._room is None or size > self._room.shape[-2]:
            room = keys.new_empty(2, *keys.shape[:2], size + _TOKENS_A_PASS, keys.shape[-1])
            if self._room is not None:
                room[..., :used, :] = self._room[..., :used, :]
            self._room, self.is_initialized = room, True
        self._room[..., used:size, :] = torch.stack([keys, values])
        self.keys, self.values = self._room[..., :size, :]
        return self.keys, self.values

    def keep(self, in_place: int, moved: Tensor) -> None:
        """Keep the first `in_place` tokens, and after them those at the places `moved`."""
        if self._room is not None:
            size = in_place + len(moved)
            self._room[..., in_place:size, :] = self._room[..., moved, :]
            self.keys, self.values = self._room[..., :size, :]


class TokenTree:
    """One key-value cache that holds each distinct prefix once; a token attends to its ancestors.

    Samples share their prompt, prompts share their examples, and nothing is padded or copied for
    a branch. Prefixes that recent prompts had in common stay for the next batch.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._cache_name = model, _cache_name(model)
        self._recent: deque[Ids] = deque(maxlen=_RECENT_PROMPTS)
        self._clear()

    def _clear(self) -> None:
        self._cache: Any = Cache(layer_class_to_replicate=_RoomyLayer)
        self._slots: dict[tuple[int, int], int] = {}
        self._size = 0
        self._paths: dict[Ids, list[int]] = {}

    def begin(self, prompts: Sequence[Ids], continuing: Sequence[Ids]) -> None:
        self._paths = {sequence[:-1]: self._paths[sequence[:-1]] for sequence in continuing}
        self._recent.extend(prompt for prompt in prompts if prompt not in self._recent)
        self._keep_only([*self._paths.values(), *map(self._known_path, prompts)])

    def advance(self, sequences: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        try:
            return self._advance(sequences)
        except BaseException:
            self._clear()  # the cache may hold half a step
            raise

    def _advance(self, sequences: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        first_new = self._size
        new: list[tuple[int, list[int], int]] = []
        paths = {}
        for sequence in sequences:
            parent_path = self._paths.get(sequence[:-1]) or self._known_path(sequence[:-1])
            path = paths[sequence] = list(parent_path)
            for token in sequence[len(path) :]:
                branch = (path[-1] if path else _ROOT, token)
                # A last token from an earlier call is run again, as its logits were not kept.
                if self._slots.get(branch, _ROOT) < first_new:
                    self._slots.setdefault(branch, self._size)
                    new.append((token, path, len(path)))
                    path.append(self._size)
                    self._size += 1
                else:
                    path.append(self._slots[branch])
        self._paths = paths

        ends = [paths[sequence][-1] for sequence in sequences]
        outputs: dict[int, tuple[Tensor, Tensor]] = {}
        for offset in range(0, len(new), _TOKENS_A_PASS):
            outputs |= self._run(new[offset : offset + _TOKENS_A_PASS], first_new + offset, ends)
        if self._size > 2 * sum(map(len, paths.values())) + _SPARE_TOKENS:
            self._keep_only(list(paths.values()))
        logits, states = zip(*(outputs[end] for end in ends), strict=True)
        return torch.stack(logits), torch.stack(states)

    def _run(
        self, new: list[tuple[int, list[int], int]], start: int, ends: list[int]
    ) -> dict[int, tuple[Tensor, Tensor]]:
        device, dtype = self._model.device, self._model.dtype
        mask = torch.full((len(new), start + len(new)), torch.finfo(dtype).min, dtype=dtype)
        for row, (_, path, position) in enumerate(new):
            mask[row, path[: position + 1]] = 0
        wanted = [end for end in ends if start <= end < start + len(new)]
        rows = torch.tensor(wanted or [start], device=device) - start
        output = self._model(
            input_ids=torch.tensor([[token for token, _, _ in new]], device=device),
            position_ids=torch.tensor([[position for _, _, position in new]], device=device),
            attention_mask=mask[None, None].to(device),
            **{self._cache_name: self._cache},
            use_cache=True,
            logits_to_keep=rows,
            output_hidden_states=True,
        )
        results = zip(output.logits[0], output.hidden_states[-1][0, rows], strict=True)
        return dict(zip(wanted, results, strict=False))

    def _known_path(self, sequence: Ids) -> list[int]:
        path, slot = [], _ROOT
        for token in sequence:
            if (slot, token) not in self._slots:
                break
            slot = self._slots[slot, token]
            path.append(slot)
        return path

    def _keep_only(self, live_paths: list[list[int]]) -> None:
        """Drop every token that is neither on a live path nor shared by recent prompts."""
        uses = Counter(slot for prompt in self._recent for slot in self._known_path(prompt))
        # A parent is older than its children and used as often, so it is kept before them.
        shared = sorted((slot for slot in uses if uses[slot] > 1), key=lambda s: (-uses[s], s))
        kept = sorted({*shared[:_SPARE_TOKENS], *(slot for path in live_paths for slot in path)})
        if not kept:
            self._clear()
            return
        renumbered = {_ROOT: _ROOT} | {slot: index for index, slot in enumerate(kept)}
        self._slots = {
            (renumbered[parent], token): renumbered[slot]
            for (parent, token), slot in self._slots.items()
            if slot in renumbered and parent in renumbered
        }
        self._paths = {ids: [renumbered[s] for s in path] for ids, path in self._paths.items()}
        self._size = len(kept)
        in_place = sum(slot == index for index, slot in enumerate(kept))
        moved = torch.tensor(kept[in_place:], dtype=torch.long, device=self._model.device)
        for layer in self._cache.layers:
            layer.keep(in_place, moved)


class Rows:
    """One prompt at a time, with a row of the cache for each branch, as in beam search.

    For models that a tree mask would get wrong: sliding windows, recurrent layers, ALiBi.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._cache_name = model, _cache_name(model)
        self._cache: Any = None
        self._row_of: dict[Ids, int] = {}

    def begin(self, prompts: Sequence[Ids], continuing: Sequence[Ids]) -> None:
        self._cache = None

    def advance(self, sequences: Sequence[Ids]) -> tuple[Tensor, Tensor]:
        device = self._model.device
        unread = sequences
        if self._cache is not None:
            parents = [self._row_of[sequence[:-1]] for sequence in sequences]
            self._cache.reorder_cache(torch.tensor(parents, device=device))
            unread = [sequence[-1:] for sequence in sequences]
        output = self._model(
            input_ids=torch.tensor(unread, device=device),
            **{self._cache_name: self._cache},
            use_cache=True,
            logits_to_keep=1,
            output_hidden_states=True,
        )
        self._cache = output.get(self._cache_name)
        self._row_of = {sequence: row for row, sequence in enumerate(sequences)}
        return output.logits[:, -1], output.hidden_states[-1][:, -1]


_PLAIN_ATTENTION = {"llama", "mistral", "qwen2", "qwen3", "smollm3", "olmo2", "granite", "phi"}


def fits_a_tree(config: Any) -> bool:
    """Whether every layer attends to all earlier tokens and knows order by position alone."""
    rope = str((getattr(config, "rope_parameters", None) or {}).get("rope_type", ""))
    return (
        config.model_type in _PLAIN_ATTENTION
        and not getattr(config, "sliding_window", None)
        and rope not in ("dynamic", "longrope")
    )
