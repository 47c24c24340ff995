"""Choosing a device and precision, and getting a checkpoint ready to run there."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import transformers

from uqlm_like.errors import InputError, unknown_name
from uqlm_like.local.revisions import source_of

Batch = dict[str, torch.Tensor]
"""The padded inputs of a model, by name."""

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_UNSTATED_LENGTH = 10**6
_SLACK = 2

# oneDNN and torch each keep a kernel for the last 1,024 shapes. Batches seldom repeat a shape, so
# those caches would grow by a gigabyte and save no time. One pass needs about fifty kernels.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
os.environ.setdefault("LRU_CACHE_CAPACITY", "96")


def pick_device(device: str | None) -> torch.device:
    if device is not None:
        return torch.device(device)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def pick_dtype(dtype: str | None, device: torch.device, *, on_cuda: torch.dtype) -> torch.dtype:
    """Half precision where the hardware has it natively; emulated, it is slower than float32."""
    if dtype := dtype or os.environ.get("UQLM_LIKE_DTYPE"):
        if dtype not in _DTYPES:
            raise unknown_name("dtype", dtype, _DTYPES)
        return _DTYPES[dtype]
    if device.type == "cuda":
        native = on_cuda != torch.bfloat16 or torch.cuda.is_bf16_supported(
            including_emulation=False
        )
        return on_cuda if native else torch.float32
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    """A model, tokenizer or config at its pinned revision. No code of its repository is run."""
    source, revision = source_of(name)
    return auto_class.from_pretrained(source, revision=revision, trust_remote_code=False, **options)


def load_checkpoint(
    auto_class: Any, name: str, device: torch.device, dtype: torch.dtype, **config: Any
) -> tuple[Any, Any]:
    """The model, ready for inference, and its tokenizer."""
    logging: Any = transformers.utils.logging
    bars_were_on, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    if not os.isatty(2):
        logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        tokenizer = pretrained(transformers.AutoTokenizer, name)
        model, report = pretrained(
            auto_class, name, dtype=dtype, output_loading_info=True, **config
        )
    finally:
        logging.set_verbosity(verbosity)
        if bars_were_on:
            logging.enable_progress_bar()
    # transformers fills missing weights with random numbers, which would score as if trained.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(
            f"{name!r} is not a trained {type(model).__name__}: it has no weights for {missing[0]}."
        )
    model = model.to(device).eval().requires_grad_(False)
    if _gains_from_prepacking(model):
        _prepack_linear_layers(model)
    return model, tokenizer


def window_of(model: Any, tokenizer: Any) -> int:
    """How many tokens an encoder reads."""
    positions = getattr(model.config, "max_position_embeddings", None) or _UNSTATED_LENGTH
    if tokenizer.model_max_length < _UNSTATED_LENGTH:
        return int(min(tokenizer.model_max_length, positions))
    # RoBERTa's first two positions are reserved.
    return 512 if positions == _UNSTATED_LENGTH else int(positions - positions % 8)


def length_sorted_batches(
    lengths: Sequence[int], token_budget: int, slack: int = _SLACK
) -> Iterator[list[int]]:
    """Indices in batches whose lengths differ by a quarter and `slack` tokens at most."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        too_uneven = batch and lengths[index] > 1.25 * lengths[batch[0]] + slack
        if batch and (too_uneven or lengths[index] * (len(batch) + 1) > token_budget):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def token_budget(device: torch.device) -> int:
    """Tokens a batch: what stays in a CPU's cache, or what keeps a GPU busy."""
    return 1024 if device.type == "cpu" else 16384


def padded(tokenizer: Any, encodings: Sequence[Any], device: torch.device) -> Batch:
    """Tokenizer outputs as one right-padded batch."""
    width = max(len(encoding["input_ids"]) for encoding in encodings)

    def column(name: str) -> torch.Tensor:
        filler = [tokenizer.pad_token_id or 0] if name == "input_ids" else [0]
        rows = [row[name] + filler * (width - len(row[name])) for row in encodings]
        return torch.tensor(rows, device=device)

    return {name: column(name) for name in encodings[0]}


def in_padded_batches(
    forward: Callable[[list[Batch]], torch.Tensor],
    tokenizer: Any,
    encodings: Sequence[Any],
    device: torch.device,
    slack: int = _SLACK,
) -> torch.Tensor:
    """The rows that `forward` gives for batches of similar length, in the order of `encodings`."""
    lengths = [len(encoding["input_ids"]) for encoding in encodings]
    groups = list(length_sorted_batches(lengths, token_budget(device), slack))
    rows = forward([padded(tokenizer, [encodings[i] for i in group], device) for group in groups])
    return rows[torch.tensor([i for group in groups for i in group], device=device).argsort()]


class _PrepackedLinear(torch.nn.Module):
    """A linear layer whose weight is laid out for oneDNN once instead of at every call.

    On the few rows of a decoding step this is about three times as fast.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 64)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs.contiguous(), self.weight, self.bias, "none", [], ""
        )
        return outputs


# Architectures that only call their linear layers; others may read the weights directly.
_DECODERS = {"llama", "mistral", "qwen2", "qwen3", "smollm3"}
_ENCODERS = {"deberta-v2", "roberta", "bert"}


def _gains_from_prepacking(model: Any) -> bool:
    if model.device.type != "cpu" or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return False
    is_native_bfloat16 = model.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()
    # On the many rows of an encoder's batch, oneDNN's AVX2 kernel is a fifth slower than torch's.
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    suited = _DECODERS | _ENCODERS if has_avx512 else _DECODERS
    return model.config.model_type in suited and (
        model.dtype == torch.float32 or is_native_bfloat16
    )


def _prepack_linear_layers(model: Any) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear:
                setattr(parent, name, _PrepackedLinear(child))
