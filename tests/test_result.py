import json
import math
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fakes import ScriptedChat, WordComparer
from uqlm_like import BlackBoxUQ, InputError, UQResult, WhiteBoxUQ

STORED = Path(__file__).parent / "stored"


def script(prompt, sample):
    if prompt == "fails":
        raise ValueError("no answer today")
    return (prompt, 0.5) if sample in (None, 0) or prompt == "sure" else f"other {sample}"


def scored(prompts, **options):
    scorers = ["semantic_entropy", "entailment", "mean_token_entropy"]
    uq = WhiteBoxUQ(ScriptedChat(script=script), scorers, nli=WordComparer(), **options)
    return uq.generate_and_score_sync(prompts, 3)


@pytest.fixture
def result():
    return scored(["sure", "fails", "unsure"])


def prompts(result):
    return [row.prompt for row in result]


def test_selecting_rows(result):
    assert result[-1].prompt == "unsure"
    assert prompts(result[1:]) == ["fails", "unsure"]
    assert prompts(result[[2, 0]]) == ["unsure", "sure"]
    assert prompts(result[result.to_df().confidence > 0.6]) == ["sure"]
    assert prompts(result.filter(lambda row: row.error)) == ["fails"]
    assert prompts(result.least_confident(2)) == ["fails", "unsure"]
    assert result[:1] + result[1:] == result
    with pytest.raises(InputError, match="2 values for 3 rows"):
        result[[True, False]]
    with pytest.raises(InputError, match="differ in their settings"):
        result + scored(["sure"], sampling_temperature=0.5)
    with pytest.raises(InputError, match="differ in their confidence"):
        result + WhiteBoxUQ(scorers=["exact_match"]).rescore_sync(result)


def test_saving_is_lossless_and_strict_json(result, tmp_path):
    result.save(tmp_path / "new" / "r.jsonl")
    loaded = UQResult.load(tmp_path / "new" / "r.jsonl")
    assert loaded == result
    assert loaded[0].evidence == result[0].evidence
    assert loaded.to_df().equals(result.to_df())
    assert math.isnan(loaded[1].confidence)
    for line in (tmp_path / "new" / "r.jsonl").read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)


@given(st.text(st.characters(), min_size=1))
def test_any_text_survives_saving(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.jsonl"
    result = BlackBoxUQ(scorers=["token_overlap"]).score_sync([text], [text], [[text, "\ud83d"]])
    result.save(path)
    assert UQResult.load(path) == result


def test_version_1_opens_whole(tmp_path):
    stored = UQResult.load(STORED / "result-v1.jsonl")
    assert [row.response for row in stored] == ["sure", None, "unsure"]
    assert stored[2].scores["semantic_entropy"] == pytest.approx(1.0770, abs=1e-3)
    assert stored[2].evidence.clusters.of_samples == (0, 1, 2)
    assert stored[2].evidence.answer.tokens.logprobs == (math.log(0.5),)
    assert stored[1].error == "ValueError: no answer today"

    assert len(stored + scored(["sure"], compare="whole")) == 4
    assert stored[:0].to_df().response.str.len().empty

    [long] = UQResult.load(STORED / "result-v1-claims.jsonl")
    assert [(claim.text, claim.removed) for claim in long.claims] == [
        ("Ada sings", False),
        ("Ada swims", True),
    ]
    assert long.refined_response == "Facts:\n- Ada sings"
    judged = UQResult.load(STORED / "result-v1-judges.jsonl")
    assert judged[0].evidence.verdicts["panel_1.judge_1"].reply.text == "4"
    assert BlackBoxUQ(scorers=["graph_degree"]).scoring(judged[0].evidence).confidence == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "damaged at line 4"),
        (lambda text: "".join(text.splitlines(True)[:-1]), "2 of its 3 rows"),
        (lambda text: text.replace('"version": ', '"version": 99', 1), "Upgrade"),
        (lambda text: "prompt,response\n", "not a whole uqlm_like result"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(result, tmp_path, damage, message):
    path = tmp_path / "r.jsonl"
    result.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        UQResult.load(path)


def test_a_failed_save_leaves_the_old_file(result, tmp_path):
    result.save(tmp_path / "r.jsonl")
    with pytest.raises(TypeError):
        UQResult(result, metadata={"unsavable": object()}).save(tmp_path / "r.jsonl")
    assert UQResult.load(tmp_path / "r.jsonl") == result
    assert [path.name for path in tmp_path.iterdir()] == ["r.jsonl"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_the_view_explains_each_row(result):
    page = Page(result._repr_html_())
    assert page.tags.count("details") == 3
    for expected in (
        "33%",
        "other 1",
        "(the answer)",
        "no answer today",
        "1 not scored",
        "2 requests",
    ):
        assert expected in page.text
    assert "rgba(230,110,30,0.35)" in result[0]._repr_html_()


def test_users_text_stays_text_in_the_view():
    hostile = '"onclick="x <script>alert(1)</script> {{7*7}} <img src=x>'
    page = Page(scored([hostile])._repr_html_())
    assert set(page.tags) <= {"style", "div", "span", "details", "summary", "b", "i"}
    assert page.attributes <= {"class", "style", "title"}
    assert hostile in page.text


def test_the_view_does_not_grow_with_the_result(result):
    html = UQResult(
        [result[0].replace(evidence=result[0].evidence.replace(prompt="x" * 10**6))] * 100_000
    )._repr_html_()
    assert len(html) < 100_000
    assert "100,000 rows" in html
