"""Getting each peer's answer: one greedy request, sent together with the model's own."""

import logging
import math
from dataclasses import dataclass

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.generation import MOST_PROMPT_CHARACTERS, falls_back
from uqlm_like.collectors.setup import Setup
from uqlm_like.concurrency import together
from uqlm_like.errors import ModelUnavailableError, RequestFailed, describe
from uqlm_like.evidence import Evidence, PeerAnswer
from uqlm_like.fingerprint import fingerprint
from uqlm_like.llm.answer_format import AnswerFormat, formatted_like
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.fingerprint import model_key
from uqlm_like.llm.identity import account_key
from uqlm_like.llm.limits import now
from uqlm_like.llm.peers import Peer
from uqlm_like.llm.request import Ask
from uqlm_like.needs import Need
from uqlm_like.reuse import Key, satisfies

_log = logging.getLogger("uqlm_like.peers")
_PAUSE_AFTER_AN_OUTAGE = 30.0


@dataclass
class _Contact:
    """How one run reaches one peer."""

    endpoints: list[Endpoint]
    """The peer's model and then its fallbacks, with the answering model's tools and schema."""
    keys: list[Key]
    answer_format: AnswerFormat
    outage: str = ""
    paused_until: float = -math.inf


def peers_of(setup: Setup) -> tuple[Peer, ...]:
    """The peers that a run asks."""
    return setup.resources.peers if Need.PEERS in setup.plan.needs else ()


def _contact(peer: Peer, setup: Setup) -> _Contact:
    def make() -> _Contact:
        client = setup.client.peers[peer.name]
        routes = [endpoint.route for endpoint in client.endpoints(peer.llm, setup.config)]
        keys = [model_key("model", route) | setup.settings.key("system_prompt") for route in routes]
        like = setup.endpoints[0].route if setup.endpoints else routes[0]
        answer_format = AnswerFormat.of(like)
        if setup.endpoints:
            routes = [formatted_like(route, like) for route in routes]
            keys = [key | {"format": fingerprint(answer_format)} for key in keys]
        endpoints = list(map(client.endpoint, routes))
        return _Contact(endpoints, keys, answer_format)

    return setup.once(peer, make)


def peer_endpoints(setup: Setup) -> dict[str, list[Endpoint]]:
    """By name, each peer's models. Raises for one that cannot be asked as the model is."""
    return {peer.name: _contact(peer, setup).endpoints for peer in peers_of(setup)}


def with_reusable_peers(evidence: Evidence, setup: Setup) -> Evidence:
    """A row with the answers that were given, and those that this run's peers would give again.

    A run that has no peers of its own uses all that the row has.
    """
    peers = {peer.name: peer for peer in peers_of(setup)}
    if not (peers and evidence.peers):
        return evidence

    def serves(name: str, answer: PeerAnswer) -> bool:
        wanted = _contact(peers[name], setup).keys if name in peers else ()
        return not answer.key or any(satisfies(answer.key, key) for key in wanted)

    kept = {name: answer for name, answer in evidence.peers.items() if serves(name, answer)}
    return evidence if kept == evidence.peers else evidence.replace(peers=kept or None)


def peers_to_ask(evidence: Evidence, setup: Setup) -> list[Peer]:
    if evidence.answer is not None and evidence.answer.is_blank:
        return []
    answered = {name for name, answer in (evidence.peers or {}).items() if answer.reply}
    return [peer for peer in peers_of(setup) if peer.name not in answered]


async def ask_peers(draft: Draft) -> None:
    """Fetch the peers' answers that a row lacks. A peer's failure never ends the run."""
    peers = peers_to_ask(draft.evidence, draft.setup)
    if draft.has_asked_peers or not peers:
        return
    draft.has_asked_peers, messages = True, draft.setup.messages(draft.evidence)
    is_too_long = sum(len(message.text) for message in messages) > MOST_PROMPT_CHARACTERS
    order = [peer.name for peer in peers_of(draft.setup)]

    async def ask(peer: Peer) -> None:
        if is_too_long:
            answer = PeerAnswer(failure="the prompt is too long")
        else:
            answer = await _answer_of(peer, draft, messages)
        answers = (draft.evidence.peers or {}) | {peer.name: answer}
        # In the order of the peers, whichever reply came first.
        draft.keep(peers={name: answers[name] for name in (*order, *answers) if name in answers})

    await together(*map(ask, peers))


async def _answer_of(peer: Peer, draft: Draft, messages: list[BaseMessage]) -> PeerAnswer:
    contact, failure = _contact(peer, draft.setup), ""
    if now() < contact.paused_until:
        return PeerAnswer(failure=contact.outage, key=contact.keys[0])
    ask = Ask(temperature=0.0, purpose=PeerAnswer.purpose_of(peer.name))
    for endpoint, key in zip(contact.endpoints, contact.keys, strict=True):
        try:
            reply = (await endpoint.answer(messages, ask, draft.bill)).generation
        except (RequestFailed, ModelUnavailableError) as error:
            failure = describe(error).removesuffix(".")
            if falls_back(endpoint, error):
                continue
            if isinstance(error, ModelUnavailableError):
                _pause(contact, peer.name, failure)
            break
        return PeerAnswer(reply=contact.answer_format.marked(reply), key=key)
    return PeerAnswer(failure=failure, key=contact.keys[0])


def _pause(contact: _Contact, name: str, outage: str) -> None:
    """Spare the next rows their retries, and a server that refuses the key their requests."""
    if not contact.outage:
        _log.warning("The peer %r failed, and counts as disagreeing. %s.", name, outage)
    contact.outage, contact.paused_until = outage, now() + _PAUSE_AFTER_AN_OUTAGE


def mark_own_model(draft: Draft) -> None:
    """Where a fallback makes a peer the very model that answered, that peer confirms nothing."""
    if not (draft.has_asked_peers and draft.endpoints and draft.evidence.peers):
        return
    own, answers = draft.endpoints[0].route, dict(draft.evidence.peers)
    for peer in peers_of(draft.setup):
        contact, answer = _contact(peer, draft.setup), answers[peer.name]
        for endpoint, key in zip(contact.endpoints, contact.keys, strict=True):
            is_chance = own.is_fallback or endpoint.route.is_fallback
            if is_chance and answer.key == key and account_key(endpoint.route) == account_key(own):
                answers[peer.name] = answer.replace(is_own_model=True)
    draft.update(peers=answers)
