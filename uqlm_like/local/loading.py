"""Loading each local model once a process, on the model thread."""

import asyncio
import functools
import importlib
import warnings
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from uqlm_like.errors import InputError, UQError, describe
from uqlm_like.local.worker import model_thread

if TYPE_CHECKING:
    from uqlm_like.local.decoder import Decoder
    from uqlm_like.local.embeddings import BertScorer, Embedder
    from uqlm_like.local.nli import NLIModel

_MODELS_KEPT = 6
_OFFLINE_HINT = "HF_HUB_OFFLINE is set, so fetch it beforehand with `uqlm-like warm-up`. "
_loaded: dict[tuple[Any, ...], Any] = {}


def _is_offline() -> bool:
    from huggingface_hub import is_offline_mode

    return is_offline_mode()


def _build(module: str, kind: str, name: str, *options: str | None) -> Any:
    key = (module, kind, name, *options)
    if key not in _loaded:
        # transformers warns of this in notebooks, though it is only about the look of its bars.
        warnings.filterwarnings("ignore", "IProgress not found")
        constructor = getattr(importlib.import_module(f"uqlm_like.local.{module}"), kind)
        try:
            _loaded[key] = constructor(name, *options)
        except UQError:
            raise
        except (OSError, ValueError, RuntimeError, AssertionError) as error:
            hint = _OFFLINE_HINT if isinstance(error, OSError) and _is_offline() else ""
            raise InputError(f"Cannot load the model {name!r}. {hint}{describe(error)}") from error
        if len(_loaded) > _MODELS_KEPT:
            del _loaded[next(iter(_loaded))]
    return _loaded[key]


def _load(*key: Any) -> "Future[Any]":
    # A loaded model must not wait in line behind the thread's other work.
    if (model := _loaded.get(key)) is None:
        return model_thread().submit(functools.partial(_build, *key))
    ready: Future[Any] = Future()
    ready.set_result(model)
    return ready


def loaded_names() -> list[str]:
    return list(dict.fromkeys(key[2] for key in list(_loaded)))


def load_decoder(name: str, device: str | None, dtype: str | None) -> "Future[Decoder]":
    return _load("decoder", "Decoder", name, device, dtype)


async def load_nli(name: str, device: str | None, dtype: str | None = None) -> "NLIModel":
    model: NLIModel = await asyncio.wrap_future(_load("nli", "NLIModel", name, device, dtype))
    return model


async def load_embedder(name: str, device: str | None) -> "Embedder":
    model: Embedder = await asyncio.wrap_future(_load("embeddings", "Embedder", name, device))
    return model


async def load_bert_scorer(name: str, device: str | None) -> "BertScorer":
    model: BertScorer = await asyncio.wrap_future(_load("embeddings", "BertScorer", name, device))
    return model
