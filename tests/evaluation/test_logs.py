"""From a labelled log to a guard, with `uqlm-like evaluate --label-column`."""

import html
import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.batch.conftest import Outcome
from tests.support.fakes import answering, logprobs_for
from tests.support.server import Server, completion, failure, prompt_of
from uqlm_like import Guardrail, InputError, UQResult, certify_threshold, load_certified
from uqlm_like.cli.main import main
from uqlm_like.collectors.base import Collector
from uqlm_like.evaluation import report
from uqlm_like.guardrail.middleware import GuardrailMiddleware

GUARD = Path("evaluation-log/guard.json")
KEY = "sk-0123456789abcdef"


def samples_for(number, count=4):
    """The answer to sum n is n. Of four samples, n % 5 disagree with it."""
    return [str(number + (1000 + i) * (i < number % 5)) for i in range(count)]


def is_right(number):
    return number % 5 < 3 and number != 2


def row(number, **more):
    label = "Yes" if is_right(number) else "No"
    return {"Prompt": f"What is {number} + 0?", "Response": str(number), "Correct": label} | more


def reply(body):
    words = prompt_of(body).split()
    number = int(words[2]) if len(words) > 2 else 0
    texts = samples_for(number, body.get("n") or 1) if body["temperature"] else [str(number)]
    return completion(body, texts)


def write(rows, name="log.jsonl"):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in rows))


@pytest.fixture
def server():
    with Server(reply) as running:
        running.options = ["--model", "openai:m", "--base-url", f"{running.url}/v1"]
        yield running


@pytest.fixture
def command(monkeypatch, capsys, tmp_path, fake_nli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(report, "_drawings", lambda _: {})  # slow, and tested on their own

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["uqlm-like", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def evaluate(command):
    return lambda *more, log="log.jsonl": command(
        "evaluate", log, "--label-column", "correct", *more
    )


def said(outcome):
    return " ".join((outcome.out + outcome.err).split())


def run_printed_code(outcome, **names):
    parts = outcome.out.split("\n\n")
    start = next(i for i, part in enumerate(parts) if "from uqlm_like import" in part)
    exec(code := "\n\n".join(parts[start : start + 2]), names)
    return code, names["guard"]


def with_samples(count=100):
    return [row(n, samples=samples_for(n)) for n in range(count)]


def test_a_log_with_samples_needs_no_model_and_the_guard_scores_as_it_did(evaluate, server):
    write([*with_samples(), row(100, Correct="", samples=[])])
    outcome = evaluate("--max-error", "10%")
    assert outcome.status == 0
    assert "100 labelled answers: 59 right and 41 wrong. 1 rows have no label" in said(outcome)
    assert "for BlackBoxUQ with 4 samples. It passes 60% of the answers" in said(outcome)
    assert "1 of the 60 that pass are wrong" in said(outcome)

    code, guard = run_printed_code(outcome, llm=server.chat_openai())
    assert code in html.unescape(Path("evaluation-log/report.html").read_text())
    scored = pd.read_csv("evaluation-log/scored.csv")
    assert scored.passes.tolist() == [n % 5 < 3 for n in range(100)]
    for number in range(10, 15):
        found = guard.invoke(f"What is {number} + 0?").response_metadata["uq"]
        assert found["confidence"] == pytest.approx(scored.confidence[number], abs=1e-12)
        assert (found["decision"] == "accepted") == scored.passes[number]
    assert {body["n"] for body in server.bodies if body["temperature"]} == {4}


def test_only_missing_samples_are_drawn_and_never_twice(evaluate, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    rows = [row(n, samples=samples_for(n) if n >= 10 else []) for n in range(100)]
    write([*rows, row(100, Correct=None)])
    secret = ["--model-option", f'default_headers={{"x-token": "{KEY}"}}', "--max-tokens", "9"]
    options = [*server.options, *secret, "--system-prompt", "Be brief."]
    outcome = evaluate(*options)
    assert "lacks 40 samples" in outcome.err
    assert sorted(map(prompt_of, server.bodies)) == sorted(each["Prompt"] for each in rows[:10])

    server.bodies.clear()
    assert evaluate(*options, "--scorers", "exact_match", "--compare", "whole").status == 0
    write([row(200), *rows])
    assert "add --update" in evaluate(*options).err
    assert evaluate(*options, "--update").status == 0
    assert list(map(prompt_of, server.bodies)) == ["What is 200 + 0?"]

    _, guard = run_printed_code(outcome)
    assert server.bodies[-1]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (server.bodies[-1]["max_tokens"], guard.model_name) == (9, "m")
    written = [path.read_bytes() for path in GUARD.parent.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in text for text in [*written, said(outcome).encode()])


def test_the_guard_refuses_what_would_change_the_scores(evaluate, server, monkeypatch):
    write(with_samples())
    evaluate(*server.options, "--compare", "whole", "--sampling-temperature", "0.7")
    llm = server.chat_openai(model="m")
    guard = Guardrail.load(GUARD, llm, max_concurrency=2, on_reject="raise")
    assert (guard.uq.settings.compare, guard.uq.settings.sampling_temperature) == ("whole", 0.7)
    for options, message in [
        ({"num_responses": 9}, "`num_responses` is part of"),
        ({"threshold": 0.1}, "`threshold` is part of"),
        ({"compare": "auto"}, "only for the `compare`"),
        ({"system_prompt": "Be bold."}, "only for the `system_prompt`"),
        ({"postprocessor": str.lower}, "without `postprocessor`"),
        ({"peers": [answering("1")]}, r"with the peers \[\]"),
    ]:
        with pytest.raises(InputError, match=message):
            Guardrail.load(GUARD, llm, **options)
    other = server.chat_openai(model="other")
    with pytest.raises(InputError, match="certified for 'm'"):
        Guardrail.load(GUARD, other)
    with pytest.raises(InputError, match="certified for 'm'"):
        Guardrail(**dict(GuardrailMiddleware(load_certified(GUARD)).policy), llm=other)
    monkeypatch.setattr(Collector, "key", lambda *_: {"version": 99})
    with pytest.raises(InputError, match="would not score as"):
        Guardrail.load(GUARD, llm)
    GUARD.write_text(GUARD.read_text().replace('"version": 1,', '"version": 2,', 1))
    with pytest.raises(InputError, match="format version 2"):
        Guardrail.load(GUARD, llm)


def test_it_says_how_many_more_labels_it_would_take(evaluate):
    write(with_samples(40))
    outcome = evaluate()
    assert (outcome.status, GUARD.exists()) == (1, False)
    more = int(said(outcome).split("It would take about ")[1].split()[0].replace(",", ""))
    write(with_samples(40 + more))
    assert (evaluate("--update").status, GUARD.exists()) == (0, True)

    write([row(n, samples=["0"] * 3) for n in range(1, 101)])
    outcome = evaluate()
    assert "unlikely to help" in said(outcome)
    assert "guard.json is from an earlier run" in said(outcome)
    write(with_samples(), "other.jsonl")
    assert "--overwrite" in evaluate("-o", "evaluation-log", log="other.jsonl").err


def test_each_of_several_scorers_gets_a_share_of_delta(evaluate):
    # 30 right answers have a chance of 0.9 ** 30 = 0.042, which is below 0.05 but not below half.
    sure = [row(n, Correct=1, samples=[n] * 3) for n in range(30)]
    write([*sure, *(row(n, Correct=0, samples=[-1] * 3) for n in range(30, 60))])
    assert evaluate("--scorers", "exact_match").status == 0
    assert evaluate("--scorers", "exact_match,token_overlap").status == 1
    outcome = evaluate("--scorers", "exact_match,token_overlap", "--delta", "0.1")
    assert "With 90% confidence" in said(outcome)
    assert load_certified(GUARD).threshold.delta == 0.1


def test_the_output_of_score_is_scored_as_it_was(command, evaluate, server):
    pd.DataFrame(map(row, range(100))).to_csv("in.csv", index=False)
    given = ["--response-column", "Response", "--samples", "4", "--scorers", "exact_match"]
    command("score", "in.csv", "-o", "log.csv", *server.options, *given)
    outcome = evaluate(log="log.csv")
    assert "Certified threshold: 0.5, for exact_match with 4 samples" in said(outcome)
    assert "Warning" not in outcome.err


def test_scores_that_cannot_be_worked_out_again_are_certified_as_they_are(evaluate):
    scores = [None if n == 7 else 1 - n % 5 / 5 for n in range(100)]
    own = [{"confidence": c, "min_probability": c, "sampled_responses": []} for c in scores]
    write([row(n, **own[n]) for n in range(100)])
    outcome = evaluate()
    expected = certify_threshold(scores, map(is_right, range(100))).threshold
    assert f"Guardrail(uq, threshold={expected})" in outcome.out
    assert (expected, GUARD.exists()) == (0.6, False)


def test_documents_are_scored_where_a_guard_finds_them(evaluate):
    def grounded(number):
        said_days = 30 if is_right(number) else 60
        return row(number, Prompt=f"How long does plan {number} last?") | {
            "Response": f"Plan {number} lasts {said_days} days.",
            "Contexts": [f"Plan {number} lasts 30 days.", "Shipping is free."],
        }

    write(map(grounded, range(100)))
    outcome = evaluate()
    assert "for GroundedUQ. It passes 59%" in said(outcome)
    documents = grounded(0)["Contexts"]
    _, guard = run_printed_code(outcome, llm=answering("Plan 0 lasts 30 days."))
    message = guard.invoke([("system", "\n\n".join(documents)), ("user", grounded(0)["Prompt"])])
    certified = UQResult.load("evaluation-log/evidence.jsonl")[0].confidence
    assert message.response_metadata["uq"]["confidence"] == certified > 0.5


def test_a_log_of_sdk_replies_with_logprobs(evaluate):
    def logged(number):
        whole = completion({"model": "m"}, [str(number)])
        tokens = logprobs_for(str(number), 0.9 if is_right(number) else 0.4)
        whole["choices"][0]["logprobs"] = {"content": tokens}
        messages = [{"role": "user", "content": row(number)["Prompt"]}]
        return {"messages": messages, "completion": whole, "correct": is_right(number)}

    write(map(logged, range(100)))
    assert "for WhiteBoxUQ. It passes 59%" in said(evaluate())
    uq = load_certified(GUARD)
    rows = [logged(0), logged(4)]
    result = uq.score_sync([r["messages"] for r in rows], [r["completion"] for r in rows])
    assert [uq.threshold.accepts(each.confidence) for each in result] == [True, False]
    evaluate("--scorers", "mean_token_negentropy")
    assert load_certified(GUARD).settings.top_k_logprobs == 2


def test_rows_that_a_threshold_does_not_decide_never_count_as_passed(evaluate):
    rows = [row(n, Correct=1, samples=[n] * 3) for n in range(60)]
    rows += [row(60, Correct=1, Response="I don't know.", samples=["I don't know."] * 3)]
    rows += [row(61, Correct=0, Response="", samples=[1] * 3), row(62, Correct=0, samples=[62])]
    write([*rows, row(63, Prompt="", samples=[63] * 3)])
    outcome = evaluate()
    assert outcome.status == 1
    for words in (
        "In 1, the model declined",
        "Left out, 1: the prompt is empty",
        "Left out, 1: it has fewer samples than the 3",
        "Not scored, 1: the answer is empty",
        "0 of the 60 that pass",
        "meets this promise without a guard",
    ):
        assert words in said(outcome)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([row(0), row(3)], [], "Add --model"),
        (with_samples(5), ["--samples", "9"], "5 labelled rows have fewer than 9 samples"),
        (with_samples(5), ["--max-error", "10"], "such as 0.05 or 5%"),
        (with_samples(5), ["--shots", "0"], "not for a labelled log"),
        (with_samples(5), ["--scorers", "single+multi"], "cannot also certify"),
        (with_samples(5), ["--scorers", "min_probability"], "needs logprobs"),
        ([{"response": "1", "correct": 1}], [], "no column 'prompt'"),
        (with_samples(5), ["--peer-column", "response"], "cannot also be a --peer-column"),
        (with_samples(5), ["--peer-column", "correct"], "both the labels and the texts"),
    ],
)
def test_what_cannot_work_is_refused(evaluate, rows, options, message):
    write(rows)
    outcome = evaluate(*options)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_a_log_without_the_option_is_pointed_to_it(command):
    write(with_samples(5))
    assert "add --label-column 'Correct'" in command("evaluate", "log.jsonl").err
    assert "--label-column" in command("evaluate", "log.jsonl", "--max-error", "0.1").err


def test_peers_answers_from_the_log_stand_for_the_peers_of_the_guard(evaluate, server):
    write(row(n, peer_responses=samples_for(n)[1:3]) for n in range(100))
    outcome = evaluate()
    assert "for BlackBoxUQ with 2 peers" in said(outcome)
    llm = server.chat_openai()
    with pytest.raises(InputError, match="Pass the models as `peers"):
        Guardrail.load(GUARD, llm)
    peers = [answering(text) for text in samples_for(12)[1:3]]
    _, guard = run_printed_code(outcome, llm=llm, peers=peers)
    found = guard.invoke("What is 12 + 0?").response_metadata["uq"]
    assert found["confidence"] == UQResult.load("evaluation-log/evidence.jsonl")[12].confidence
    assert not any(body["temperature"] for body in server.bodies)


def test_peers_that_are_asked_are_part_of_the_certificate(evaluate, server):
    write(with_samples())
    outcome = evaluate(*server.options, "--peer", "openai:second")
    assert "with 4 samples and 1 peer" in said(outcome)
    assert {body["model"] for body in server.bodies} == {"second"}
    _, guard = run_printed_code(outcome)
    found = guard.invoke("What is 12 + 0?").response_metadata["uq"]
    assert found["confidence"] == UQResult.load("evaluation-log/evidence.jsonl")[12].confidence
    with pytest.raises(InputError, match=r"with the peers \['second'\]"):
        Guardrail.load(GUARD, guard.llm, peers=[server.chat_openai(model="third")])


@pytest.mark.parametrize("written", ["prediction", "Model Answer", "llm_output"])
def test_the_right_answers_are_not_scored_in_place_of_the_models(command, evaluate, written):
    own = [
        {"question": "?", "answer": n, written: 0, "correct": n, "samples": [0, 0]} for n in (0, 1)
    ]
    write(own)
    for outcome in (evaluate(), command("score", "log.jsonl", "-o", "scores.csv")):
        assert f"has the model's answers, {written!r} or 'answer'?" in said(outcome)
    assert f"answers from {written!r}" in said(evaluate("--response-column", written))


def test_samples_are_drawn_with_the_logged_system_prompt(evaluate, server):
    write(row(n, system_prompt=f"Be shop {n}.") for n in range(100))
    outcome = evaluate(*server.options)
    asked = {prompt_of(body): body["messages"][:-1] for body in server.bodies}
    assert asked["What is 7 + 0?"] == [{"role": "system", "content": "Be shop 7."}]
    run_printed_code(outcome)
    assert server.bodies[-1]["messages"][0]["role"] == "system"


def test_a_tool_call_is_not_compared_with_samples_that_had_no_tools(evaluate, server):
    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    calling = {"role": "assistant", "content": None, "tool_calls": [call]}
    write(
        [row(0), row(3), row(5, Response=calling), row(6, Response=calling, samples=[calling] * 2)]
    )
    assert "Left out, 1: it calls a tool" in said(evaluate(*server.options))
    assert pd.read_csv("evaluation-log/scored.csv").confidence.iloc[-1] == 1


def test_every_certified_row_has_the_peers_that_the_guard_asks(evaluate):
    def logged(number):
        peers = {"usual": str(number)} if number % 10 else {}
        peers |= {"rare": "-1"} if number < 20 else {}
        return row(number, samples=samples_for(number), peer_responses=peers)

    write(map(logged, range(150)))
    outcome = evaluate()
    assert "Most rows have no answer of 'rare'" in said(outcome)
    assert "Left out, 15: it has no answer of the peer 'usual'" in said(outcome)
    rows = UQResult.load("evaluation-log/evidence.jsonl")
    assert {tuple(peer.name for peer in each.peers) for each in rows} == {("usual",)}

    uq, question = load_certified(GUARD), "What is 12 + 0?"
    [again] = uq.score_sync(question, "12", samples_for(12), peer_responses="12")
    assert again.confidence == next(r.confidence for r in rows if r.prompt == question)
    for peers, message in [(None, r"has \[\]"), ({"other": "12"}, r"has \['other'\]")]:
        with pytest.raises(InputError, match=message):
            uq.score_sync(question, "12", samples_for(12), peer_responses=peers)


def test_a_certified_quantifier_scores_only_as_it_was_certified(evaluate, server):
    write(with_samples())
    evaluate()
    uq, question = load_certified(GUARD), "What is 12 + 0?"
    with pytest.raises(InputError, match=r"Row 1 .* holds for 4 samples, and it has 2"):
        uq.score_sync([question] * 2, ["12"] * 2, [["12"] * 4, ["12"] * 2])
    with pytest.raises(InputError, match=r"holds for the peers \[\]"):
        uq.score_sync(question, "12", ["0"] * 4, peer_responses="12")
    uq = load_certified(GUARD, server.chat_openai())
    with pytest.raises(InputError, match="holds for num_responses=4, not 2"):
        uq.generate_and_score_sync(question, 2)
    assert len(uq.score_sync(question, "12", ["12"])[0].sampled_responses) == 4


def test_a_threshold_that_is_copied_from_the_output_passes_the_same_answers(evaluate):
    write(row(n, Correct=n % 2, samples=[n, n if n % 2 else -1, -2]) for n in range(100))
    assert "Certified threshold: 0.6666, for" in said(evaluate("--scorers", "exact_match"))
    assert "From confidence 0.666," in str(certify_threshold([2 / 3] * 50, [True] * 50))


def test_a_peers_list_is_one_answer_where_the_model_answers_with_lists(evaluate):
    rows = [row(n, Response=f"[{n}, 1]", other=f"[{n}, {int(is_right(n))}]") for n in range(100)]
    write(rows)
    assert "with 1 peer. It passes 59%" in said(evaluate("--peer-column", "other"))


def test_no_threshold_is_set_by_rows_whose_peer_was_down(evaluate):
    write(with_samples())
    with Server(lambda body: failure(401) if is_down else reply(body)) as peer:
        options = ["--peer", "openai:p", "--peer-base-url", f"{peer.url}/v1"]
        is_down = True
        outcome = evaluate(*options)
        assert (outcome.status, GUARD.exists()) == (1, False)
        assert "Not scored, 100: the peer 'p' failed" in said(outcome)
        is_down = False
        assert "Certified threshold: 0.7777, for" in said(evaluate(*options))


@pytest.mark.parametrize("logged_turns", [0, 1, 2])
def test_samples_are_drawn_after_the_logged_history(evaluate, server, logged_turns):
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    turn = [{"role": "user", "content": "What is 0 + 0?"}, {"role": "assistant", "content": "0"}]
    write([row(0, history=[*earlier, *turn[:logged_turns]]), row(3, history=[])])
    evaluate(*server.options)
    asked = {prompt_of(body): body["messages"][:-1] for body in server.bodies}
    assert asked == {"What is 0 + 0?": earlier, "What is 3 + 0?": []}


def test_a_logs_own_confidence_can_be_certified(evaluate):
    write(row(n, Confidence=1 - n % 5 / 5) for n in range(100))
    assert "add --scorers confidence" in said(evaluate())
    assert "Guardrail(uq, threshold=0.6)" in evaluate("--scorers", "confidence").out
    write(row(n, Confidence=90) for n in range(100))
    assert "not a number from 0 to 1" in said(evaluate("--scorers", "confidence"))
