"""A faster forward pass for DeBERTa-v3 classifiers, with the same weights and the same result.

transformers projects all 512 relative positions in every layer for every batch, and runs the last
layer on every token. Here the projections are made once, a batch reads only the positions that
its length reaches, and the last layer runs on the one token that the classifier reads.
"""

from typing import Any

import torch
from torch import Tensor


def suits(config: Any) -> bool:
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "relative_attention", False)
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


class FastDeberta:
    """Maps a padded batch to logits."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._encoder = model.deberta.encoder
        self._heads = model.config.num_attention_heads
        positions = self._encoder.get_rel_embedding()[None]
        self._span = positions.shape[1] // 2
        self._positions = [
            (
                self._by_head(layer.attention.self.query_proj(positions))[0].mT,
                self._by_head(layer.attention.self.key_proj(positions))[0].mT,
            )
            for layer in self._encoder.layer
        ]

    def _by_head(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self._heads, -1).transpose(1, 2)

    def __call__(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> Tensor:
        states = self._model.deberta.embeddings(
            input_ids=input_ids, token_type_ids=token_type_ids, mask=attention_mask
        )
        offsets = (self._encoder.get_rel_pos(states)[0] + self._span).clamp(0, 2 * self._span - 1)
        reached = slice(int(offsets.min()), int(offsets.max()) + 1)
        offsets = (offsets - reached.start).expand(len(states), self._heads, -1, -1)
        padding = torch.zeros_like(attention_mask, dtype=states.dtype)[:, None, None]
        padding.masked_fill_(attention_mask[:, None, None] == 0, -torch.inf)

        for layer, (position_queries, position_keys) in zip(
            self._encoder.layer, self._positions, strict=True
        ):
            wanted = states[:, :1] if layer is self._encoder.layer[-1] else states
            attention = layer.attention.self
            queries = self._by_head(attention.query_proj(wanted))
            keys = self._by_head(attention.key_proj(states))
            values = self._by_head(attention.value_proj(states))
            wanted_offsets = offsets[:, :, : wanted.shape[1]]
            bias = (queries @ position_keys[..., reached]).gather(-1, wanted_offsets)
            bias += (keys @ position_queries[..., reached]).gather(-1, wanted_offsets.mT).mT
            scale = (3 * queries.shape[-1]) ** -0.5
            context = torch.nn.functional.scaled_dot_product_attention(
                queries, keys, values, attn_mask=bias.mul_(scale).add_(padding), scale=scale
            )
            attended = layer.attention.output(context.transpose(1, 2).flatten(2), wanted)
            states = layer.output(layer.intermediate(attended), attended)

        logits: Tensor = self._model.classifier(self._model.pooler(states))
        return logits
