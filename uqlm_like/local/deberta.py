"""A faster forward pass for DeBERTa-v3 classifiers, with the same weights and the same result.

transformers projects all 512 relative positions in every layer for every batch, and runs each layer
on every token. Here the projections are made once, a batch reads only the positions that its length
reaches, only attention sees padding, and the last layer runs on the one token that is classified.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, scaled_dot_product_attention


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
        positions = self._encoder.get_rel_embedding()
        self._span = len(positions) // 2
        self._positions = [
            (layer.attention.self.query_proj(positions), layer.attention.self.key_proj(positions))
            for layer in self._encoder.layer
        ]

    def _by_head(self, states: Tensor) -> Tensor:
        """From (..., width) to (heads, ..., width of a head)."""
        return states.view(*states.shape[:-1], self._heads, -1).movedim(-2, 0)

    def _by_distance(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """At [pair, head, i, j], token i times the position that lies j - i from the middle one."""
        pairs, rows, _ = tokens.shape
        count = len(positions)
        products = torch.bmm(self._by_head(tokens.flatten(0, 1)), self._by_head(positions).mT)
        # Each row starts one place further back, which a view can express without a copy.
        return products.contiguous().as_strided(
            (pairs, self._heads, rows, count // 2 + 1),
            (rows * count, pairs * rows * count, count - 1, 1),
            count // 2,
        )

    def __call__(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> Tensor:
        padded = self._model.deberta.embeddings(
            input_ids=input_ids, token_type_ids=token_type_ids, mask=attention_mask
        )
        offsets = (self._encoder.get_rel_pos(padded)[0] + self._span).clamp(0, 2 * self._span - 1)
        backward = torch.cat([offsets[0, 1:].flip(0), offsets[:, 0]])
        forward = backward.flip(0)
        padding = torch.zeros_like(attention_mask, dtype=padded.dtype)[:, None, None]
        padding.masked_fill_(attention_mask[:, None, None] == 0, -torch.inf)
        real = attention_mask.flatten().nonzero()[:, 0]
        source = attention_mask.flatten().cumsum(0).view_as(attention_mask) - 1
        states = padded.flatten(0, 1)[real]

        for layer, (position_queries, position_keys) in zip(
            self._encoder.layer, self._positions, strict=True
        ):
            attention, is_last = layer.attention.self, layer is self._encoder.layer[-1]
            keys = embedding(source, attention.key_proj(states))
            values = embedding(source, attention.value_proj(states))
            if is_last:
                states = states[source[:, 0]]
            queries = attention.query_proj(states)
            queries = queries[:, None] if is_last else embedding(source, queries)
            bias = self._by_distance(queries, embedding(forward, position_keys))
            from_keys = self._by_distance(keys, embedding(backward, position_queries))
            scale = (3 * queries.shape[-1] / self._heads) ** -0.5
            bias = torch.add(padding, bias, alpha=scale)
            bias.add_(from_keys.mT[:, :, : queries.shape[1]], alpha=scale)
            queries, keys, values = (
                self._by_head(t).transpose(0, 1) for t in (queries, keys, values)
            )
            context = scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
            context = context.transpose(1, 2).flatten(2).flatten(0, 1)
            attended = layer.attention.output(
                context if is_last else embedding(real, context), states
            )
            states = layer.output(layer.intermediate(attended), attended)

        logits: Tensor = self._model.classifier(self._model.pooler(states[:, None]))
        return logits
