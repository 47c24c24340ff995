import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from tests.support.fakes import ScriptedChat, WordComparer, answering
from uqlm_like import (
    BlackBoxUQ,
    Guardrail,
    InputError,
    LongTextUQ,
    UQResult,
    certify_threshold,
)
from uqlm_like.evidence import Relation
from uqlm_like.parts.sentences import sentences, statement

BORN, MOVED, WON = "Ada was born in 1950.", "Ada moved to Oslo.", "Ada won two medals."
ANSWER = f"{BORN} {MOVED} {WON}"
SAMPLES = [f"{WON} {BORN}", f"{BORN} Ada moved to Rome.", f"{BORN} {WON}", f"{BORN} {MOVED}"]
NOUNS = "barn bridge chapel dam forge gate hall inn jetty kiln library mill oven pier"


def history(last_year=1987, nouns=NOUNS):
    """Some 400 words, of which only the last is in question."""
    told = [
        f"The {noun} of Elmby was built in {1500 + 7 * n} by the masons of the town, who worked on "
        f"it through {n + 2} long winters and were paid in grain."
        for n, noun in enumerate(nouns.split())
    ]
    return " ".join([*told, f"The town's school closed in {last_year}."])


def scored(answer=ANSWER, samples=SAMPLES, **options):
    return LongTextUQ(**{"nli": WordComparer(), **options}).score_sync(
        "Who is Ada?", answer, samples
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dr. Lee got 3.5% in the U.S. vote. Wow!", ["Dr. Lee got 3.5% in the U.S. vote.", "Wow!"]),
        ("# Life\r\n\r\n- Born\r\n- Wed", ["Life: Born", "Life: Wed"]),
        ("By size:\n1. Sun\n2. Moon\nSo.", ["By size: 1. Sun", "By size: 2. Moon", "So."]),
        ("1. It is the first of them.\n2. Next", ["It is the first of them.", "2. Next"]),
        ("# A\n## B\nOne.\n## C\nTwo.\n# D", ["A: B: One.", "A: C: Two.", "D"]),
        ("**Myths**\n- Bats:\n  - blind\n- Owls", ["Myths: Bats: blind", "Myths: Owls"]),
        ("|a|b|\n|1|2|", ["|a|b|: |1|2|"]),
        ("Toxic:\n\n|a|b|\n|:-:|-|\n|1|2|\n\nEnd.", ["Toxic: |a|b|: |1|2|", "End."]),
        ("|a|\n|1|\n\n|b|\n|2|\n# H\n|c|\n|3|", ["|a|: |1|", "|b|: |2|", "H: |c|: |3|"]),
        ("a | b\n--- | ---\nOne. | Two.", ["a | b: One. | Two."]),
        ("|x| is positive. It is even.", ["|x| is positive.", "It is even."]),
        ("| Who? | Did |\n| Ada. | Won. | ", ["| Who? | Did |: | Ada. | Won. |"]),
        ("Run:\n```py\nx = 1. Y\n\n```\nDone.", ["Run:", "```py\nx = 1. Y\n\n```", "Done."]),
        ("> 50 mg is toxic", ["> 50 mg is toxic"]),
        ("😀 It is so. 他出生了。他死了。", ["😀 It is so.", "他出生了。", "他死了。"]),
        ("-5 degrees\n1950. A good year.", ["-5 degrees", "1950.", "A good year."]),
    ],
)
def test_sentences(text, expected):
    assert [statement(sentence, text) for sentence in sentences(text)] == expected


@given(st.lists(st.sampled_from([*'ab.!? \n\r\t"(é😀。', "Word ", "x" * 450, "\x85", "\u2028"])))
def test_sentences_lose_nothing_and_lie_where_they_say(pieces):
    text = "".join(pieces)
    found = list(sentences(text))
    assert "".join("".join(s.text.split()) for s in found) == "".join(text.split())
    assert all(text[s.start : s.end] == s.text and len(s.text) <= 400 for s in found)
    assert all(first.end <= second.start for first, second in itertools.pairwise(found))


def test_each_sentence_gets_the_share_of_samples_that_bear_it_out():
    result = scored()
    claims = result.claims_df()
    assert claims.claim.tolist() == [BORN, MOVED, WON]
    assert claims.confidence.tolist() == [1, 0.25, 0.5]
    assert [ANSWER[c.start : c.end] for c in claims.itertuples()] == [BORN, MOVED, WON]
    assert result[0].confidence == pytest.approx(1.75 / 3)
    assert scored(aggregation="min")[0].confidence == 0.25


class Fixed:
    def __init__(self, entailment, contradiction):
        self.relation = Relation(entails=False, entailment=entailment, contradiction=contradiction)

    async def relate(self, question, pairs):
        return [self.relation] * len(pairs)


def test_the_four_measures():
    [row] = scored(BORN, [MOVED], nli=Fixed(0.3, 0.1))
    # The sample shares only the claim's subject, so its silence earns nothing.
    expected = {
        "support": math.sqrt(0.3),
        "entailment": 0.3,
        "noncontradiction": 0.9,
        "contrasted_entailment": 0.75,
    }
    assert row.scores == pytest.approx(expected)
    assert row.claims[0].scores == pytest.approx(expected)
    assert row.confidence == pytest.approx(expected["support"])


def test_a_silent_sample_is_credited_for_the_claims_words_unless_it_lacks_its_names():
    def support(claim):
        return scored(claim, ["Ada wrote poems."], nli=Fixed(0.1, 0.1))[0].confidence

    # Beside the subject, the sample has one term of two. It is silent with probability 0.8.
    assert support("Ada wrote letters.") == pytest.approx(math.sqrt(0.1 + 0.8 * 0.5**1.5))
    assert support("Ada wrote Hamlet.") == pytest.approx(math.sqrt(0.1))


@pytest.mark.parametrize("measure", ["noncontradiction", "contrasted_entailment"])
def test_silent_samples_do_not_vouch_for_a_claim(measure):
    [row] = scored(BORN, [MOVED], nli=Fixed(0.01, 0.0), scorers=[measure])
    assert (row.scores[measure], row.confidence) == pytest.approx((1, 0.505))


def test_a_two_label_model_still_gives_a_confidence():
    [row] = scored(BORN, [MOVED], nli=Fixed(0.3, None))
    assert row.confidence == 0.3
    assert "no contradiction label" in row.error


def test_blank_samples_support_nothing_and_a_blank_answer_has_no_claims():
    assert scored(BORN, [BORN, ""])[0].confidence == 0.5
    result = scored("", SAMPLES, response_refinement=True)
    assert math.isnan(result[0].confidence)
    assert result[0].refined_response is None
    assert result.claims_df().empty


def test_json_is_one_claim():
    [row] = scored('{"a": "One. Two.", "b": 1}', ['{"b": 1, "a": "One. Two."}', '{"b": 2}'])
    assert (len(row.claims), row.confidence) == (1, 0.5)


def test_spans_are_in_the_response_whatever_the_postprocessor_kept():
    [row] = scored(f"Hm.\n{ANSWER}", postprocessor=lambda text: text.splitlines()[-1])
    assert [row.response[c.start : c.end] for c in row.claims] == [BORN, MOVED, WON]
    assert scored(postprocessor=str.upper)[0].claims[0].start is None


def test_the_text_compared_grows_linearly_with_the_length():
    def characters_compared(count):
        comparer, nouns = WordComparer(), " ".join(f"tower{n}" for n in range(count))
        answer = history(nouns=nouns)
        scored(answer, [answer.replace("built", "raised")], nli=comparer)
        return sum(len(premise + claim) for _, premise, claim in comparer.pairs)

    assert characters_compared(200) < 11 * characters_compared(20)


@pytest.mark.parametrize(
    ("answer", "refined"),
    [
        (ANSWER, f"{BORN} {WON}"),
        (f"{BORN} {MOVED}\n\n{WON}", f"{BORN}\n\n{WON}"),
        (f"- {BORN}\n- {MOVED}\n- {WON}", f"- {BORN}\n- {WON}"),
        (f"1. {MOVED}\n2. {WON}", f"2. {WON}"),
        (f"{BORN}\n\n{MOVED}\n\n{WON}", f"{BORN}\n\n{WON}"),
        (f"{BORN}  {WON}\n", f"{BORN}  {WON}\n"),
        (MOVED, ""),
        (f"{BORN}\n\n| Ada |\n|:--|\n| {MOVED} |\n\n{WON}", f"{BORN}\n\n{WON}"),
    ],
)
def test_refinement_removes_doubtful_sentences_and_keeps_the_layout(answer, refined):
    result = scored(answer, response_refinement=True)
    assert result.to_df().loc[0, ["response", "refined_response"]].tolist() == [answer, refined]


def test_a_table_loses_whole_rows():
    head, true_row = "| Year | Event |\n|---|---|", "| 1950 | Born. Named Ada. |"
    answer = f"{head}\n| 1970 | Moved. Wed. |\n{true_row}"
    [row] = scored(answer, [f"{head}\n{true_row}"], response_refinement=True)
    assert row.refined_response == f"{head}\n{true_row}"


def test_a_result_with_claims_is_saved_whole_and_scored_again(tmp_path):
    result = scored(response_refinement=True)
    result.save(tmp_path / "result.jsonl")
    loaded = UQResult.load(tmp_path / "result.jsonl")
    assert loaded == result
    assert loaded[0].refined_confidence == 0.75
    again = LongTextUQ(aggregation="min", nli=WordComparer()).rescore_sync(loaded, num_responses=2)
    assert [claim.confidence for claim in again[0].claims] == [1, 0, 0.5]
    with pytest.raises(InputError, match="differ"):
        result + scored(aggregation="min")


def by_claim(
    listed, answer="Ada was born in 1950 and moved to Oslo. She won two medals.", **options
):
    splitter = ScriptedChat(script=lambda *_: listed)
    return scored(answer, llm=splitter, granularity="claim", **options)[0]


@pytest.mark.parametrize(
    "listed",
    [
        f"{BORN}\n{MOVED}\n{WON}",
        f"Here are the facts:\n\n1. {BORN}\n2. {MOVED}\n3. {WON}\nI hope that this helps!",
        f'[\n  "{BORN}",\n  "{MOVED}",\n  "{WON}"\n]',
        f'```json\n["{BORN}", "{MOVED}", "{WON}"]\n```',
    ],
)
def test_an_llm_splits_claims_and_each_has_its_sentence(listed):
    row = by_claim(listed, response_refinement=True)
    assert [(c.text, c.start, c.end) for c in row.claims] == [
        (BORN, 0, 39),
        (MOVED, 0, 39),
        (WON, 40, 59),
    ]
    assert row.refined_response == f"{BORN} She won two medals."
    assert row.evidence.usage.by_purpose["claims"][0] == 1


@pytest.mark.parametrize(
    "listed",
    [
        f"{BORN}\n{WON}",
        f"Ada was born in 1951.\n{MOVED}\n{WON}",
        f"{BORN}\nAda never moved to Oslo.\n{WON}",
        AIMessage(
            f"{WON}\n{BORN}\nAda moved to Oslo", response_metadata={"finish_reason": "length"}
        ),
    ],
)
def test_a_fact_that_the_splitter_drops_or_changes_is_still_checked(listed):
    assert "Ada was born in 1950 and moved to Oslo." in [c.text for c in by_claim(listed).claims]


@pytest.mark.parametrize(
    ("answer", "listed"),
    [
        ("Sydney is the capital.", "Canberra is the capital."),
        ("It lies in Australia.", "It lies in Austria."),
        ("Salt increases it.", "Salt decreases it."),
        ("居里生于巴黎。", "居里生于华沙。"),
        ("4", "I cannot help with that."),
    ],
)
def test_what_the_splitter_makes_up_is_no_claim(answer, listed):
    assert [claim.text for claim in by_claim(listed, answer).claims] == [answer]


@pytest.mark.parametrize(
    ("answer", "listed"),
    [
        ("Ada was born in 1990 and wed in 1950.", "Ada was born in 1950.\nAda wed in 1990."),
        ("Ada was beaten by Bo.", "Ada beaten Bo."),
    ],
)
def test_a_sentence_whose_facts_are_rearranged_is_checked_itself(answer, listed):
    assert by_claim(listed, answer).claims[-1].text == answer


@pytest.mark.parametrize(
    ("answer", "sample"),
    [
        ("Grapes are food.\nSafe for dogs:\n✅", "Grapes are food.\nSafe for dogs:\n❌"),
        ("# It is Sydney\n---\n# Size\nIt is big.", "# It is Perth\n---\n# Size\nIt is big."),
        ("```\ngit branch -D x\n```", "```\ngit branch -d x\n```"),
        ("Do:\n```\nif a:\n  b()\n  c()\n```", "Do:\n```\nif a:\n  b()\nc()\n```"),
        ("Do:\n```\nrm\n```\nNot:\n```\nls\n```", "Do:\n```\nls\n```\nNot:\n```\nrm\n```"),
    ],
)
def test_symbols_headings_and_code_are_checked(answer, sample):
    assert scored(answer, [sample], aggregation="min")[0].confidence == 0
    uq = BlackBoxUQ(scorers=["entailment"], nli=WordComparer())
    assert uq.score_sync("Q?", answer, [sample])[0].confidence == 0


def test_the_same_code_under_other_words_is_supported():
    [row] = scored("Run:\n```\nls\n```", ["Run this:\n```\nls\n```"])
    assert row.confidence == 1


def test_other_scorers_leave_the_claims_and_their_comparer_as_they_were():
    result = scored(response_refinement=True)
    again = BlackBoxUQ(scorers=["exact_match"], nli=Fixed(0, 0)).rescore_sync(result)
    assert again.claims_df().equals(result.claims_df())
    assert (again[0].refined_response, again.metadata["nli"]) == (f"{BORN} {WON}", "WordComparer")


def test_a_fact_that_names_its_subject_stays_with_the_pronouns_sentence():
    answer = "Ada Mae Lee sang. She found radium. Bo sang."
    row = by_claim("Ada Mae Lee sang.\nAda Mae Lee found radium.\nBo sang.", answer)
    assert [answer[c.start : c.end] for c in row.claims] == [s.text for s in sentences(answer)]


def test_paid_claims_outlast_other_scorers_but_not_another_splitter():
    class Other(ScriptedChat):
        model_name: str = "other"

    first, second = answering(BORN), Other(script=lambda *_: BORN)
    result = scored(BORN, granularity="claim", claim_decomposition_llm=first)
    result = BlackBoxUQ(scorers=["exact_match"]).rescore_sync(result)
    for splitter in (first, second):
        uq = LongTextUQ(None, "claim", claim_decomposition_llm=splitter, nli=WordComparer())
        assert uq.rescore_sync(result)[0].confidence == 1
        assert len(splitter.calls) == 1


def test_one_unreadable_check_does_not_cost_the_others(tmp_path):
    checker = ScriptedChat(script=lambda *_: "Hm" if len(checker.calls) == 2 else "neutral")
    uq, kept = LongTextUQ(nli_llm=checker), tmp_path / "kept"
    [row] = uq.score_sync("Q?", ANSWER, SAMPLES[:2], checkpoint=kept)
    assert "no clear verdict" in row.error
    paid = len(checker.calls)
    [row] = uq.score_sync("Q?", ANSWER, SAMPLES[:2], checkpoint=kept)
    assert (row.error, len(checker.calls), row.evidence.unfinished) == (None, paid + 1, None)


def test_a_lead_in_stays_with_its_items_and_goes_with_the_last():
    answer = "Never do this:\n- Mix bleach\n- Boil water\n\n## Tools\n- A hammer"
    [row] = scored(answer, ["Never do this:\n- Mix bleach"], response_refinement=True)
    assert row.refined_response == "Never do this:\n- Mix bleach"


def test_an_llm_can_check_the_claims():
    def verdict(prompt, _sample):
        return "contradiction" if "Rome" in prompt else "neutral"

    [row] = LongTextUQ(nli_llm=ScriptedChat(script=verdict)).score_sync("Q?", MOVED, SAMPLES[:2])
    assert row.scores == {
        "support": 0,
        "entailment": 0,
        "noncontradiction": 0.5,
        "contrasted_entailment": 0.25,
    }


async def test_generating_streaming_and_adaptive_sampling():
    uq = LongTextUQ(answering(ANSWER, SAMPLES), nli=WordComparer())
    [row] = [row async for row in uq.stream(["Who is Ada?"], 4)]
    assert [claim.confidence for claim in row.claims] == [1, 0.25, 0.5]
    [row] = await uq.generate_and_score("Who was Ada?", 10, adaptive=True)
    assert (row.num_samples, len(row.claims)) == (3, 3)


def test_the_notebook_view_shades_sentences_and_escapes_them():
    html = scored(f"{BORN} <b>Ada</b> lied.", response_refinement=True)._repr_html_()
    assert f'0.00)">{BORN}</span>' in html
    assert '0.70)">&lt;b&gt;Ada&lt;/b&gt; lied.</span>' in html
    assert "<b>Ada" not in html


def guard(answer, threshold, **options):
    uq = LongTextUQ(answering(answer, SAMPLES), nli=WordComparer(), **options)
    return Guardrail(uq, threshold, num_responses=4, fallback="Unsure.")


def test_a_guard_hands_on_only_the_claims_that_are_left():
    reply = guard(ANSWER, 0.7, response_refinement=True).invoke("Who is Ada?")
    report = reply.response_metadata["uq"]
    assert (reply.text, report["confidence"], report["refined"]) == (f"{BORN} {WON}", 0.75, True)
    assert [claim["removed"] for claim in report["claims"]] == [False, True, False]
    assert "Oslo" not in reply.model_dump_json()


def test_a_guard_rejects_by_the_weakest_claim_or_when_none_is_left():
    assert guard(ANSWER, 0.5).invoke("Who is Ada?").text == ANSWER
    assert guard(ANSWER, 0.5, aggregation="min").invoke("Who is Ada?").text == "Unsure."
    assert guard(MOVED, 0.1, response_refinement=True).invoke("Who is Ada?").text == "Unsure."


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: LongTextUQ(granularity="word"), "granularity"),
        (lambda: LongTextUQ(aggregation="max"), "Unknown aggregation"),
        (lambda: LongTextUQ(scorers=["exact_match"]), "Unknown scorer of claims"),
        (lambda: LongTextUQ(scorers=[]), "is empty"),
        (lambda: LongTextUQ(response_refinement_threshold=50), r"in \[0, 1\]"),
        (lambda: scored(granularity="claim"), "needs a model to split"),
        (
            lambda: BlackBoxUQ(scorers="exact_match").score_sync("Q", "a", ["a"]).claims_df(),
            "split",
        ),
        (
            lambda: guard(
                ANSWER, certify_threshold([0.9] * 99, [True] * 99, 0.1), response_refinement=True
            ),
            "whole answers",
        ),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.real_models
def test_the_real_model_finds_the_one_wrong_sentence():
    answer = (
        "Marie Curie was born in Warsaw in 1867. She moved to Paris to study physics. "
        "She discovered radium with her husband. She died in 1956."
    )
    sample = (
        "Born in 1867 in Warsaw, Marie Curie became one of the best-known scientists of her time. "
        "Women could not attend university at home, so she left for Paris, where she studied "
        "physics. Together, she and her husband Pierre discovered radium and polonium. Two Nobel "
        "Prizes followed. Her death came in 1934, after years of exposure to radiation."
    )
    [row] = LongTextUQ().score_sync("Tell me about Marie Curie.", answer, [sample])
    *right, wrong = [claim.confidence for claim in row.claims]
    assert wrong < 0.1
    assert min(right) > 0.7


PAD = f"\n\n{history(nouns='barn mill')}"


@pytest.mark.parametrize(
    ("question", "answer", "sample"),
    [
        ("Is 91 prime?", "Yes.", "Is it divisible by 7? Yes. So 91 is not prime."),
        ("Any facts?", "Vaccines cause autism.", "These are myths:\n- Vaccines cause autism."),
        ("What is 7 x 8?", f"42. That is the product.{PAD}", f"56. That is the product.{PAD}"),
        ("Rank by size.", f"1. Earth\n2. Jupiter{PAD}", f"1. Jupiter\n2. Earth{PAD}"),
        (
            "What may dogs eat?",
            f"Safe:\n- Grapes\nToxic:\n- Carrots{PAD}",
            f"Safe:\n- Carrots\nToxic:\n- Grapes{PAD}",
        ),
        ("Sort it.", f"```\nb()\na()\n```{PAD}", f"```\na()\nb()\n```{PAD}"),
    ],
)
@pytest.mark.real_models
def test_the_same_words_in_another_setting_are_no_agreement(question, answer, sample):
    for uq in (LongTextUQ(aggregation="min"), BlackBoxUQ()):
        assert uq.score_sync(question, answer, [sample] * 2)[0].confidence < 0.4


@pytest.mark.real_models
def test_other_headings_are_no_disagreement():
    answer = "Here is a short biography:\n\n## Early life\nMarie Curie was born in Warsaw in 1867."
    samples = [
        "**Childhood**\nCurie was born in Warsaw in 1867.",
        "Curie was born in 1867 in Warsaw.",
    ]
    [row] = LongTextUQ().score_sync("Who was Marie Curie?", answer, samples)
    assert [claim.confidence > 0.7 for claim in row.claims] == [True]


@pytest.mark.parametrize("scorer", ["semantic_entropy", "entailment", "noncontradiction"])
@pytest.mark.real_models
def test_every_class_sees_a_difference_at_the_end_of_long_answers(scorer):
    uq, question = BlackBoxUQ(scorers=[scorer]), "Tell me about Elmby."
    reworded = history().replace("closed in 1987", "was shut in 1987")
    same, other = uq.score_sync([question] * 2, [history()] * 2, [[reworded], [history(1950)]])
    assert same.confidence > 0.9
    assert other.confidence < 0.1


@pytest.mark.real_models
def test_embeddings_read_past_their_window():
    small = "sentence-transformers/all-MiniLM-L6-v2"
    uq = BlackBoxUQ(
        scorers=["cosine_sim", "bert_score"], bert_score_model=small, nli=WordComparer()
    )
    opening = history(nouns=f"{NOUNS} {NOUNS}")
    [row] = uq.score_sync("Q?", f"{opening} Cats purr.", [f"{opening} Markets crashed today."])
    assert all(0.9 < score < 1 - 1e-5 for score in row.scores.values())
    assert row.confidence == 0
