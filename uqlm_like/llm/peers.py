"""Peers: other models that answer the same prompt."""

import contextlib
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from uqlm_like.errors import InputError
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.prompts import in_order
from uqlm_like.llm.side_effects import check_request
from uqlm_like.llm.wrappers import check_is_chat_model, routes_of
from uqlm_like.settings import Limits

MOST_PEERS = 100


@dataclass(frozen=True, eq=False)
class Peer:
    """A chat model in `peers=`, with a name or limits of its own.

    A limit that is left out has the quantifier's value, and still counts this peer's requests only.

    Args:
        llm: Any LangChain chat model.
        name: What results call it. By default, the model's name.
    """

    llm: Any = field(repr=False)
    name: str = ""
    _: KW_ONLY
    max_concurrency: int | None = None
    max_calls_per_min: float | None = None
    timeout: float | None = None

    def limits(self, default: Limits) -> Limits:
        own = {name: vars(self)[name] for name in Limits.model_fields}
        return Limits.checked(**dict(default) | {n: v for n, v in own.items() if v is not None})


def unnamed_peer(position: int) -> str:
    """The name of a peer of which only the position is known."""
    return f"peer_{position + 1}"


def named_peers(given: Iterable[Any] | None) -> tuple[Peer, ...]:
    """A caller's `peers`, checked, each with a name of its own."""
    if given is None:
        return ()
    is_one = isinstance(given, Peer | str) or hasattr(given, "ainvoke")
    listed = [given] if is_one else list(in_order(given, "peers"))
    if len(listed) > MOST_PEERS:
        raise InputError(f"`peers` takes up to {MOST_PEERS} models, not {len(listed):,}.")
    peers = [each if isinstance(each, Peer) else Peer(each) for each in listed]
    taken = [peer.name for peer in peers if peer.name]
    if not all(isinstance(name, str) for name in taken) or len(set(taken)) < len(taken):
        raise InputError(f"Peers' names are different strings, not {taken!r:.80}.")
    for place, peer in enumerate(peers):
        model = _checked_model_name(peer.llm) or unnamed_peer(place)
        if not peer.name:
            names = (model, *(f"{model} ({number})" for number in range(2, MOST_PEERS + 2)))
            taken.append(next(name for name in names if name not in taken))
            peers[place] = replace(peer, name=taken[-1])
    return tuple(peers)


def _checked_model_name(llm: Any) -> str | None:
    """None for a model that only a call's config will name."""
    try:
        check_is_chat_model(llm)
    except InputError as problem:
        hint = " For a name, use init_chat_model(name)." * isinstance(llm, str)
        raise InputError(str(problem).replace("`llm`", "Each of `peers`") + hint) from None
    with contextlib.suppress(TypeError):
        routes = routes_of(llm)
        for route in routes:
            check_request(route)
        return model_name(routes[0])
    return None
