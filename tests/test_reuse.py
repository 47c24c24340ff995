"""Stored evidence serves only where a fresh run would make the same."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fakes import ScriptedChat, WordComparer, answering
from uqlm_like import BlackBoxUQ, EnsembleUQ, InputError, UQResult, WhiteBoxUQ
from uqlm_like.collectors import relations
from uqlm_like.evidence import DIFFERENT, SAME
from uqlm_like.reuse import Unidentified, differences, satisfies

KEYS = st.dictionaries(st.sampled_from("abc"), st.integers(0, 2))
ROW = ["Who painted it?"], ["Munch"], [["A Norwegian", "The man from Oslo"]]


class Fixed:
    def __init__(self, relation):
        self.relation = relation

    async def relate(self, question, pairs):
        return [self.relation] * len(pairs)


class Other(ScriptedChat):
    pass


@given(KEYS, KEYS)
def test_a_key_serves_where_all_the_parts_that_both_record_are_equal(stored, wanted):
    are_equal = all(stored[name] == wanted[name] for name in stored.keys() & wanted.keys())
    assert satisfies(stored, wanted) == are_equal == (not differences(stored, wanted))
    assert satisfies(stored, dict.fromkeys(wanted))
    assert not satisfies(stored | {"f": "f"}, wanted | {"f": Unidentified("f")})


@pytest.mark.parametrize("as_given", [lambda result: result, list, lambda r: [r[0].evidence]])
async def test_another_nli_model_compares_again_however_the_rows_come(as_given, monkeypatch):
    async def load_nli(name, device):
        return Fixed(SAME if name == "lenient" else DIFFERENT)

    monkeypatch.setattr(relations, "load_nli", load_nli)
    first = await BlackBoxUQ(scorers=["entailment"], nli_model_name="lenient").score(*ROW)
    strict = BlackBoxUQ(scorers=["entailment"], nli_model_name="strict")
    assert (first[0].confidence, (await strict.rescore(as_given(first)))[0].confidence) == (1, 0)


async def test_another_instance_of_a_comparer_is_asked_again(tmp_path):
    def uq(relation):
        return BlackBoxUQ(scorers=["entailment"], nli=Fixed(relation))

    first = await uq(SAME).score(*ROW, checkpoint=tmp_path / "job")
    assert (first[0].confidence, (await uq(DIFFERENT).rescore(first))[0].confidence) == (1, 0)
    assert (await uq(DIFFERENT).score(*ROW, checkpoint=tmp_path / "job"))[0].confidence == 0


async def test_comparisons_follow_samples_that_the_caller_replaced():
    uq = BlackBoxUQ(scorers=["entailment"], nli=WordComparer())
    [row] = await uq.score("Q?", "a", ["a", "a"])
    [other] = await uq.score("Q?", "a", ["b", "c"])
    edited = row.evidence.replace(samples=other.evidence.samples)
    [again] = await BlackBoxUQ(scorers=["exact_match"]).rescore([edited])
    assert again.evidence.relations is None


@pytest.mark.parametrize("first_class", [BlackBoxUQ, WhiteBoxUQ])
async def test_two_models_samples_are_never_mixed(first_class, tmp_path):
    scorers = ["exact_match"] if first_class is BlackBoxUQ else ["min_probability"]
    first = await first_class(answering("Munch", ["Klimt"]), scorers).generate_and_score(["Q?"], 2)
    first.save(tmp_path / "rows.jsonl")
    other = Other(script=lambda *_: "Munch")
    for rows in (first, list(UQResult.load(tmp_path / "rows.jsonl"))):
        with pytest.raises(InputError, match=r"from 'ScriptedChat'.* 'Other' would differ"):
            await BlackBoxUQ(other, ["exact_match"]).rescore(rows, 4)
    assert other.calls == []


async def test_samples_are_not_topped_up_under_another_system_prompt():
    llm = answering("a")
    first = await BlackBoxUQ(llm, ["exact_match"], system_prompt="Hi").generate_and_score(["Q?"], 2)
    with pytest.raises(InputError, match="system_prompt"):
        await BlackBoxUQ(llm, ["exact_match"]).rescore(list(first), 4)


async def test_fit_tells_two_nameless_postprocessors_apart():
    def ensemble(postprocessor):
        return EnsembleUQ(scorers=["exact_match"], postprocessor=postprocessor)

    samples = [["a x", "a b"], ["c b", "c b"]] * 20
    rows = await ensemble(lambda text: text.split()[0]).score(None, ["a b"] * 40, samples)
    with pytest.raises(InputError, match="another `postprocessor`"):
        ensemble(lambda text: text.split()[-1]).fit(rows, [True, False] * 20)
    assert ensemble(lambda text: text.split()[0]).fit(rows, [True, False] * 20).fitted
