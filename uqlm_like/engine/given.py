"""Refusing a run over given answers that cannot work, before anything is paid for."""

from collections.abc import Sequence

from uqlm_like.collectors.base import collectors_for
from uqlm_like.collectors.generation import check_same_model
from uqlm_like.collectors.peer_answers import peers_to_ask
from uqlm_like.engine.run import Run
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.needs import LOGPROB_NEEDS, Need

_ARGUMENT_FOR = {
    Need.LOGPROBS: "logprobs_results",
    Need.TOP_LOGPROBS: "logprobs_results with top_logprobs",
    Need.HIDDEN_STATE: "responses as messages with hidden states",
    Need.SAMPLES: "sampled_responses",
    Need.SAMPLE_LOGPROBS: "sampled_logprobs_results",
    Need.PEERS: "`peers` or peer_responses",
}


def _was_given(need: str, row: Evidence) -> bool:
    """Logprobs that turned out to be faulty cost their row its score, and not the whole call."""
    replies = filter(None, (row.answer, *row.samples))
    return row.has(need) or (need in LOGPROB_NEEDS and any(r.logprob_fault for r in replies))


def check_given(run: Run, evidence: Sequence[Evidence]) -> None:
    """Raise if a scorer needs something that no row has and no request can bring."""
    stored = (run.reusable(row) if row.keys else row for row in evidence)
    answered = [row for row in stored if row.answer and not row.answer.is_blank]
    if not answered:
        return
    for kind in collectors_for(run.plan.needs):
        kind.check(answered, run.setup)
    for row in answered:
        check_same_model(row, run.setup)
        if not (row.prompt or row.messages) and (peers := peers_to_ask(row, run.setup)):
            raise InputError(f"The peer {peers[0].name!r} is to be asked, so it needs `prompts`.")
    will_draw = run.plan.tops_up or (run.endpoints and any(row.samples_lost for row in answered))
    drawn = {Need.SAMPLES, Need.SAMPLE_LOGPROBS} if will_draw else set()
    # Adaptive sampling may have stopped every row before its first sample.
    drawn |= {Need.SAMPLES} if run.stopping and 0 in run.stopping.rounds else set()
    drawn |= {Need.PEERS} if run.setup.resources.peers else set()
    for scorer in run.scoring.scorers:
        for need, argument in _ARGUMENT_FOR.items():
            if need in scorer.needs - drawn and not any(_was_given(need, r) for r in answered):
                raise InputError(f"{scorer.name} needs {argument}, and no row has them.")
