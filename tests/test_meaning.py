"""Clustering rules, with a comparer whose verdicts are known."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fakes import ScriptedChat, WordComparer, generation
from uqlm_like import BlackBoxUQ
from uqlm_like.collectors.meaning import Meanings
from uqlm_like.concurrency import run_sync
from uqlm_like.evidence import DIFFERENT, SAME
from uqlm_like.parts.question import question_in


class TableComparer:
    def __init__(self, entailing):
        self.entailing = entailing

    async def relate(self, question, pairs):
        return [SAME if pair in self.entailing else DIFFERENT for pair in pairs]


letters = st.sampled_from("abcde")


@given(
    letters,
    st.lists(letters, min_size=1, max_size=8),
    st.sets(st.tuples(letters, letters), min_size=8),
)
def test_clusters_equal_the_plain_definition_for_any_verdicts(answer, samples, entailing):
    founders = []

    def first_match(text):
        matches = (text == f or {(text, f), (f, text)} <= entailing for f in founders)
        return next((number for number, is_match in enumerate(matches) if is_match), None)

    expected = []
    for sample in samples:
        if first_match(sample) is None:
            founders.append(sample)
        expected.append(first_match(sample))

    meanings = Meanings(TableComparer(entailing), "Q?")
    found = run_sync(meanings.clusters(generation(answer), [generation(s) for s in samples]))
    assert (list(found.of_samples), found.of_answer) == (expected, first_match(answer))


def test_no_pair_is_asked_twice_and_look_alikes_not_at_all():
    comparer = WordComparer()
    uq = BlackBoxUQ(scorers=["semantic_entropy", "entailment", "noncontradiction"], nli=comparer)
    uq.score_sync("Q?", "Rome", ["Rome", "rome.", " ROME", "Milan", "milan"])
    assert sorted(comparer.pairs) == [("Q?", "Milan", "Rome"), ("Q?", "Rome", "Milan")]


def test_the_reverse_is_asked_only_where_the_forward_entails():
    comparer = WordComparer()
    BlackBoxUQ(scorers=["num_clusters"], nli=comparer).score_sync("Q?", "a", ["a", "b", "c"])
    assert len(comparer.pairs) == 3


@pytest.mark.parametrize(
    "samples", [["5", "-5"], ["1.5", "15"], ["5 mW", "5 MW"], ["a", ""], ['{"a": 1}', '{"a": 2}']]
)
def test_some_answers_differ_whatever_the_model_says(samples):
    credulous = TableComparer({tuple(samples), tuple(samples[::-1])})
    [row] = BlackBoxUQ(scorers=["num_clusters"], nli=credulous).score_sync(
        "Q?", samples[0], samples
    )
    assert row.scores["num_clusters"] == 2


CONTEXT = "The committee met often and wrote long reports. " * 70


@pytest.mark.parametrize(
    "prompt",
    [
        f"{CONTEXT}When did it open?",
        f"{CONTEXT}\nWhen did it open?\nAnswer briefly.",
        f"When did it open?\n\n{CONTEXT}",
    ],
)
def test_a_long_prompt_gives_its_question(prompt):
    assert question_in(prompt) == "When did it open?"


def test_a_few_shot_prompt_gives_its_last_question():
    shots = "Q: Who wrote Hamlet?\nA: Shakespeare\n" * 8
    assert (
        question_in(f"{shots}Q: Name the capital of Peru.\nA:") == "Name the capital of Peru.\nA:"
    )


def test_a_long_prompt_without_a_question_gives_its_end():
    assert question_in(f"{CONTEXT}Name the year.").endswith("reports. Name the year.")
    assert len(question_in("x" * 10**6)) == 240


def test_a_chat_model_can_stand_in_for_nli():
    def judge(prompt, _):
        return "Contradiction." if "Milan" in prompt else "entailment"

    uq = BlackBoxUQ(scorers=["num_clusters"], nli=ScriptedChat(script=judge))
    [row] = uq.score_sync("Q?", "Rome", ["Rome", "Roma", "Milan"])
    assert row.evidence.clusters.of_samples == (0, 0, 1)
    assert row.evidence.usage.requests == 3


@pytest.mark.parametrize(
    "verdict", ["Hard to say.", "There is no entailment", "entailment or neutral"]
)
def test_an_unclear_verdict_is_not_a_score(verdict):
    uq = BlackBoxUQ(scorers=["num_clusters"], nli=ScriptedChat(script=lambda *_: verdict))
    [row] = uq.score_sync("Q?", "Rome", ["Rome", "Milan"])
    assert math.isnan(row.confidence)
    assert "no clear verdict" in row.error
