"""A faster forward pass for DeBERTa-v3 classifiers, with the same weights and the same result.

transformers projects all 512 relative positions in every layer for every batch, and runs each layer
on every token. Here the projections are made once, a batch reads only the distances that its length
reaches, and the last layer runs on the one token that is classified. Only attention sees padding,
so batches of different lengths share one reading of the weights, which is most of a small call.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from uqlm_like.local.runtime import Batch, in_padded_batches

# In attention alone, this many tokens of padding cost less than another batch.
_SLACK = 12


def suits(config: Any) -> bool:
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class _Attention:
    """Attention within the pairs of one padded batch, whose tokens start at `first` in the pass."""

    def __init__(self, mask: Tensor, first: int, heads: int, dtype: torch.dtype) -> None:
        self._pairs, self._length = mask.shape
        self._heads, self._real = heads, mask.flatten().nonzero()[:, 0]
        padding = torch.zeros_like(mask, dtype=dtype).masked_fill_(mask == 0, -torch.inf)
        self._padding = padding.repeat(heads, 1)[:, None]
        # A padded place repeats the token before it.
        tokens = first + mask.flatten().cumsum(0) - 1
        self.first_tokens = tokens[:: self._length]
        each_head = torch.arange(heads, device=mask.device)
        self._by_head = (tokens * heads + each_head[:, None]).flatten()
        self._by_token = (self._real[:, None] + each_head * mask.numel()).flatten()

    def _spread(self, states: Tensor) -> Tensor:
        """From (the pass's tokens, width) to (heads * pairs, length, width of a head)."""
        rows = states.view(len(states) * self._heads, -1).index_select(0, self._by_head)
        return rows.view(self._heads * self._pairs, self._length, -1)

    def _by_distance(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """At [head and pair, i, j], token i times the position at the distance j - i."""
        length, rows = self._length, tokens.shape[1]
        middle, count = positions.shape[1] // 2, length + rows - 1
        reached = positions[:, middle - rows + 1 : middle + length]
        products = torch.bmm(tokens.view(self._heads, -1, tokens.shape[-1]), reached.mT)
        # Each row starts one place further back, which a view can express without a copy.
        return products.as_strided(
            (len(tokens), rows, length), (rows * count, max(count - 1, 1), 1), rows - 1
        )

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, positions: Tensor) -> Tensor:
        keys, values = self._spread(keys), self._spread(values)
        scale, rows = (3 * queries.shape[-1]) ** -0.5, queries.shape[1]
        bias = torch.add(self._padding, self._by_distance(queries, positions[0]), alpha=scale)
        # In bfloat16, adding a transposed view takes seven times as long as copying it first.
        bias.add_(self._by_distance(keys, positions[1]).mT[:, :rows].contiguous(), alpha=scale)
        if (
            bias.is_cpu and bias.dtype == torch.bfloat16
        ):  # here the fused kernel takes twice as long
            return bias.baddbmm_(queries, keys.mT, alpha=scale).softmax(-1) @ values
        return scaled_dot_product_attention(
            queries[None], keys[None], values[None], bias[None], scale=scale
        )[0]

    def of_all_tokens(self, queries: Tensor, *others: Tensor) -> Tensor:
        context = self._attend(self._spread(queries), *others).flatten(0, 1)
        return context.index_select(0, self._by_token).view(len(self._real), -1)

    def of_first_tokens(self, queries: Tensor, *others: Tensor) -> Tensor:
        queries = queries.view(self._pairs, self._heads, -1).transpose(0, 1)
        context = self._attend(queries.flatten(0, 1)[:, None].contiguous(), *others)
        return context.view(self._heads, self._pairs, -1).transpose(0, 1).flatten(1)


class FastDeberta:
    """Maps the tokens of pairs to their logits."""

    def __init__(self, model: Any, tokenizer: Any, window: int) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._layers = model.deberta.encoder.layer
        self._heads = model.config.num_attention_heads
        buckets = model.deberta.encoder.get_rel_embedding()
        offsets = model.deberta.encoder.get_rel_pos(buckets.new_empty(1, window, 1))[0]
        offsets = (offsets + len(buckets) // 2).clamp(0, len(buckets) - 1)
        backward = torch.cat([offsets[0, 1:].flip(0), offsets[:, 0]])
        self._positions = [
            torch.stack(
                [
                    layer.attention.self.key_proj(buckets)[backward.flip(0)],
                    layer.attention.self.query_proj(buckets)[backward],
                ]
            )
            .view(2, len(backward), self._heads, -1)
            .transpose(1, 2)
            .contiguous()
            for layer in self._layers
        ]
        """For each layer: keys and queries, by head and by distance."""

    def __call__(self, encodings: Sequence[Any]) -> Tensor:
        return in_padded_batches(
            self._logits, self._tokenizer, encodings, self._model.device, _SLACK
        )

    def _logits(self, batches: Sequence[Batch]) -> Tensor:
        attentions: list[_Attention] = []
        embedded: list[Tensor] = []
        for batch in batches:
            mask, first = batch["attention_mask"], sum(map(len, embedded))
            attentions.append(_Attention(mask, first, self._heads, self._model.dtype))
            padded = self._model.deberta.embeddings(
                input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids"), mask=mask
            )
            embedded.append(padded[mask == 1])
        states = torch.cat(embedded)

        for layer, positions in zip(self._layers, self._positions, strict=True):
            own = layer.attention.self
            others = (own.key_proj(states), own.value_proj(states), positions)
            if layer is self._layers[-1]:
                firsts = [attention.first_tokens for attention in attentions]
                states = states[torch.cat(firsts)]
                each = zip(
                    attentions, own.query_proj(states).split([*map(len, firsts)]), strict=True
                )
                contexts = [attention.of_first_tokens(q, *others) for attention, q in each]
            else:
                queries = own.query_proj(states)
                contexts = [attention.of_all_tokens(queries, *others) for attention in attentions]
            attended = layer.attention.output(torch.cat(contexts), states)
            states = layer.output(layer.intermediate(attended), attended)

        logits: Tensor = self._model.classifier(self._model.pooler(states[:, None]))
        return logits
