"""`uqlm-like evaluate` against a server that knows the even sums only."""

import json
import re

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from tests.support.fakes import logprobs_for
from tests.support.server import Server, completion, failure, prompt_of
from uqlm_like import EnsembleUQ, InputError, ModelUnavailableError, NoLogprobsError, UQResult
from uqlm_like.cli.evaluate import evaluate
from uqlm_like.evaluation import report

CHEAP = ["--scorers", "perplexity,exact_match", "--samples", "3"]
app = typer.Typer()
app.command()(evaluate)


def number_in(text):
    return int(re.findall(r"What is (\d+) \+ 0", text)[-1])


def reply(body):
    prompt = prompt_of(body)
    if "Middlemarch" in prompt:  # the judge is being tried out
        return completion(body, "1")
    number = number_in(prompt)
    if "Given answer" in prompt:
        return completion(body, str(int(number % 4 == 0)))
    if "Proposed answer" in prompt:
        return completion(body, str(number % 2 == 0))
    if "First answer" in prompt:
        return completion(body, "neutral")
    texts = [str(number + number % 2 * (1000 + i)) for i in range(body.get("n") or 1)]
    answer = completion(body, texts)
    for choice, text in zip(answer["choices"], texts, strict=True):
        if choice["logprobs"]:
            choice["logprobs"]["content"] = logprobs_for(text, 0.9 - 0.5 * (number % 2))
    return answer


@pytest.fixture
def server(tmp_path, monkeypatch, fake_nli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(report, "_drawings", lambda _: {})  # slow, and tested on their own
    lines = [json.dumps({"question": f"What is {n} + 0?", "answers": [n]}) for n in range(70)]
    (tmp_path / "sums.jsonl").write_text("\n".join(lines))
    with Server(reply) as running:
        yield running


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run(server, *arguments):
    server.bodies.clear()
    return invoke("sums.jsonl", "--model", "openai:m", "--base-url", f"{server.url}/v1", *arguments)


def again(*arguments):
    return invoke("sums.jsonl", "--evidence", "evaluation-sums/evidence.jsonl", *arguments)


def table(folder="evaluation-sums"):
    return pd.read_csv(f"{folder}/table.csv", index_col="method")


def test_a_run_names_the_scorer_that_is_worth_its_cost(server, tmp_path):
    outcome = run(server, *CHEAP)
    assert outcome.exit_code == 0
    assert "Use perplexity: AUROC 1.000" in outcome.stdout
    assert "the number that the answer gives" in outcome.stderr
    assert table()["requests"].to_dict() == {"perplexity": 1, "exact_match": 2}
    assert "65 of the 70 in sums.jsonl" in (tmp_path / "evaluation-sums/report.html").read_text()
    assert {len(body["messages"]) for body in server.bodies} == {12}
    assert "is_example" not in json.dumps(server.bodies)


def test_an_ensemble_fitted_to_the_saved_run_keeps_its_prompt_and_its_grading(server):
    judged = ["--judge", "openai:m", "--shots", 0, "--system-prompt", "Digits only."]
    run(server, "--scorers", "perplexity,p_true", "--samples", 2, "--limit", 40, *judged)
    result = UQResult.load("evaluation-sums/evidence.jsonl")
    correct = pd.read_csv("evaluation-sums/graded.csv").correct.dropna()
    assert correct.tolist() == [number_in(row.prompt) % 4 == 0 for row in result]
    llm = server.chat_openai(model="m")
    uq = EnsembleUQ(llm, ["perplexity"], **result.metadata["settings"])
    uq.fit(result[correct.index], correct)
    assert uq.weights["perplexity"] < 0
    uq.generate_and_score_sync("What is 100 + 0?")
    said = [message["content"] for message in server.bodies[-1]["messages"]]
    assert said == ["Digits only.", "What is 100 + 0?"]


def test_zero_shots_evaluate_every_question(server):
    run(server, "--scorers", "perplexity", "--shots", 0)
    assert [len(body["messages"]) for body in server.bodies] == [2] * 70


def test_examples_are_graded_and_held_apart(server):
    outcome = run(server, "--samples", 2, "--limit", 12)
    assert "single+probe, all: the rows have no hidden states" in " ".join(outcome.stdout.split())
    result = UQResult.load("evaluation-sums/evidence.jsonl")
    examples = result.metadata["settings"]["p_true_examples"]
    assert [e["correct"] for e in examples] == [number_in(e["question"]) % 2 == 0 for e in examples]
    shots = {m["content"] for m in server.bodies[0]["messages"][1:-1:2]}
    groups = shots, {e["question"] for e in examples}, {row.prompt for row in result}
    assert list(map(len, groups)) == [5, 5, 12]
    assert len(set.union(*groups)) == 22
    verdicts = [body for body in server.bodies if "Proposed answer" in prompt_of(body)]
    assert [len(body["messages"]) for body in verdicts] == [11] * 12
    assert run(server, "--samples", 2, "--limit", 12).stdout == outcome.stdout
    assert not server.bodies


def test_a_stopped_run_pays_only_for_the_rest(server):
    server.handle = lambda body: reply(body) if len(server.bodies) <= 7 else failure(401)
    options = ["--scorers", "perplexity", "--limit", 20, "--max-concurrency", 1]
    with pytest.raises(ModelUnavailableError):
        run(server, *options)
    server.handle = reply
    assert run(server, *options).exit_code == 0
    assert len(server.bodies) == 13


def test_a_changed_run_is_refused_unless_it_is_an_update(server):
    run(server, *CHEAP, "--limit", 6)
    with pytest.raises(InputError, match=r"holds another run.*--update"):
        run(server, *CHEAP, "--limit", 20)
    assert not server.bodies
    run(server, *CHEAP, "--limit", 20, "--update")
    assert len(server.bodies) == 2 * 14
    with pytest.raises(InputError, match="max_tokens"):
        run(server, *CHEAP, "--limit", 20, "--update", "--max-tokens", 3)
    with pytest.raises(InputError, match="add --update"):
        run(server, *CHEAP, "--limit", 20, "--shots", 0)


@pytest.mark.parametrize("change", [("--shots", 0), ("--samples", 1), ("--p-true-examples", 7)])
def test_a_refused_update_costs_nothing_and_leaves_the_run_as_it_was(server, change):
    options = ["--scorers", "p_true", "--samples", 2, "--limit", 4]
    first = run(server, *options)
    with pytest.raises(InputError, match=r"holds another run: [^-]*To start anew"):
        run(server, *options, *change, "--update")
    assert not server.bodies
    assert run(server, *options).stdout == first.stdout
    assert not server.bodies


def test_an_update_adds_samples_and_keeps_the_examples(server):
    options = ["--scorers", "p_true,exact_match", "--limit", 4]
    run(server, *options, "--samples", 2)
    run(server, *options, "--samples", 3, "--update")
    result = UQResult.load("evaluation-sums/evidence.jsonl")
    assert [len(row.sampled_responses) for row in result] == [3] * 4
    asked = {number_in(prompt_of(body)) for body in server.bodies}
    assert asked == {number_in(row.prompt) for row in result}


def test_a_judge_that_fails_stops_the_run_early_and_keeps_its_marks(server):
    options = ["--scorers", "perplexity", "--limit", 40, "--judge", "openai:m"]
    left = [0]

    def runs_out(body):
        left[0] -= "Given answer" in prompt_of(body)
        return reply(body) if left[0] >= 0 else failure(401)

    server.handle = runs_out
    with pytest.raises(ModelUnavailableError):
        run(server, *options)
    assert len(server.bodies) == 1
    left[0] = 36
    with pytest.raises(ModelUnavailableError):
        run(server, *options)
    server.handle = reply
    run(server, *options)
    assert 5 <= len(server.bodies) <= 5 + 16  # those in flight at the failure may be lost
    server.handle = lambda body: reply(body) if body["model"] == "m" else failure(400, "no such")
    other = ["--judge", "openai:other", "--judge-base-url", f"{server.url}/v1"]
    with pytest.raises(InputError, match=r"judge could not mark.*no such"):
        run(server, *options, *other, "--limit", 50, "--update")
    assert {body["model"] for body in server.bodies} == {"other"}


def test_failed_rows_are_counted_and_set_the_exit_code(server):
    def fails_on_some(body):
        return reply(body) if number_in(prompt_of(body)) != 33 else failure(400, "too long")

    server.handle = fails_on_some
    outcome = run(server, "--scorers", "perplexity", "--shots", 0)
    assert outcome.exit_code == 1
    assert "Compared on 69 of 70" in outcome.stdout
    assert "Left out, 1:" in outcome.stdout


def test_a_model_without_logprobs_skips_the_usual_methods_and_refuses_named_ones(server):
    server.handle = lambda body: reply(body | {"logprobs": False})
    outcome = run(server, "--samples", 2, "--limit", 8, "--p-true-examples", 0)
    assert "the rows have no logprobs" in " ".join(outcome.stdout.split())
    assert {"semantic_entropy", "p_true"} <= set(table().index)
    with pytest.raises(NoLogprobsError):
        run(server, "--scorers", "single", "-o", "other")
    assert len(server.bodies) == 1


def test_saved_evidence_is_scored_again_with_no_request(server):
    run(server, *CHEAP, "--limit", 20)
    server.bodies.clear()
    with pytest.raises(InputError, match=r"report\.html exists"):
        again()
    again("-o", "all")
    assert {"perplexity", "exact_match", "token_overlap"} <= set(table("all").index)
    again("--scorers", "num_clusters,min_probability", "--overwrite")
    assert table()["auroc"].to_dict() == {"num_clusters": 1, "min_probability": 1}
    assert not server.bodies
    with pytest.raises(InputError, match="--shots is for a new run"):
        again("--shots", 0)


def test_saved_rows_must_be_among_the_questions(server, tmp_path):
    run(server, *CHEAP, "--limit", 3)
    (tmp_path / "sums.jsonl").write_text('{"question": "Other?", "answers": "no"}')
    with pytest.raises(InputError, match="3 of the 3 saved rows are not among"):
        again("-o", "new")


def test_a_judge_marks_each_answer_once(server):
    options = ["--scorers", "perplexity", "--limit", 20, "--judge", "openai:m"]
    first = run(server, *options)
    assert len(server.bodies) == 1 + 40
    rows = UQResult.load("evaluation-sums/evidence.jsonl")
    assert f": {sum(number_in(row.prompt) % 4 == 0 for row in rows)} right" in first.stdout
    assert run(server, *options).stdout == first.stdout
    assert again("--scorers", "perplexity", "--overwrite").stdout == first.stdout
    assert not server.bodies
    assert (
        again("--scorers", "perplexity", "--overwrite", "--grader", "numeric").stdout
        != first.stdout
    )


def test_an_llm_can_judge_entailment(server):
    run(server, "--scorers", "num_clusters", "--limit", 4, "--nli-judge", "openai:m")
    assert table()["requests"]["num_clusters"] == len(server.bodies) / 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scorers", "perplexty"], "Did you mean 'perplexity'"),
        (["--scorers", "single+mutli"], "Did you mean 'multi'"),
        (["--scorers", ","], "--scorers is empty"),
        (["--scorers", "p_ik,p_true"], "hidden states"),
        (["--samples", 0], "needs at least 1 samples"),
        (["--grader", "exact"], "Unknown grader"),
        (["--grader", "alias", "--judge", "openai:m"], "not both"),
        (["--judge", "m"], "names no provider"),
        (["--shots", 70], "There are 70 questions"),
        (["--limit", -1], "at least 0"),
        (["--seed", 2**32], "below 2"),
        (["--scorers", "single", "--limit", 24], "at least 25 questions"),
        (["-o", "sums.jsonl"], "is a file"),
    ],
)
def test_bad_options_cost_nothing(server, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run(server, *arguments)
    assert not server.bodies
    assert [path.name for path in tmp_path.iterdir()] == ["sums.jsonl"]


def test_files_in_the_way_are_kept(server, tmp_path):
    (tmp_path / "table.csv").write_text("question,answer\nWhat is 1 + 0?,1\n")
    with pytest.raises(InputError, match="exists"):
        run(server, "-o", ".")
    with pytest.raises(InputError, match="would replace"):
        invoke("table.csv", "-o", ".", "--overwrite")
    with pytest.raises(InputError, match="Did you mean 'triviaqa'"):
        invoke("trivia_qa")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"response": "2", "ground_truth": 1}, "looks like labels"),
        ({"answer": "Nothing at all happens to you"}, "--judge MODEL.*--grader alias"),
    ],
)
def test_answers_that_would_be_graded_wrongly_cost_nothing(server, tmp_path, row, cause):
    (tmp_path / "sums.jsonl").write_text(json.dumps({"question": "What is 1 + 0?", **row}))
    with pytest.raises(InputError, match=cause):
        run(server, "--scorers", "perplexity", "--shots", 0)
    assert not server.bodies


def test_questions_are_answered_from_their_documents_and_checked_against_them(server, tmp_path):
    rows = [
        {"question": f"What is {n} + 0?", "answers": [n], "notes": [f"What is {n} + 0? It is {n}."]}
        for n in range(30)
    ]
    (tmp_path / "sums.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = ["--documents-column", "notes", "--samples", "2", "--p-true-examples", "0"]
    assert run(server, *options).exit_code == 0
    assert table().auroc["groundedness"] == 1
    for row in UQResult.load("evaluation-sums/evidence.jsonl"):
        assert f"It is {number_in(row.prompt)}." in str(row.evidence.messages)
    assert again("-o", "again").exit_code == 0
    assert table("again").auroc["groundedness"] == 1

    rows.append(rows[0] | {"notes": "It is 7."})
    (tmp_path / "sums.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match="twice, with different documents"):
        run(server, *options, "-o", "other")
