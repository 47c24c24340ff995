import asyncio
import datetime
import decimal
import errno
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.batch.conftest import assert_scored, model_options, read_lines, reply, write_prompts
from tests.support.fakes import logprobs_for
from tests.support.server import completion, failure, prompt_of
from uqlm_like import EnsembleUQ
from uqlm_like.batch.readers import read_table
from uqlm_like.collectors.collecting import MOST_ANSWER_CHARACTERS
from uqlm_like.collectors.generation import MOST_PROMPT_CHARACTERS

GIVEN = ("-o", "out.jsonl", "--scorers", "exact_match")


@pytest.fixture
def source(tmp_path):
    return write_prompts(tmp_path / "in.csv", range(5))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def job(cli, server, source, out):
    def run(*more):
        server.bodies.clear()
        return cli(source, "-o", out, *model_options(server), *more)

    return run


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_rows_come_in_the_inputs_order_with_a_summary(job, server, source, out):
    all_are_asked = asyncio.Event()

    async def first_is_last(body):
        if len(server.bodies) == 200:
            all_are_asked.set()
        if prompt_of(body) == "q0":
            await all_are_asked.wait()
        return reply(body)

    server.handle = first_is_last
    write_prompts(source, range(100))
    status, text, _ = job()
    assert status == 0
    assert_scored(out, range(100))
    assert text.splitlines()[:5] == [
        "Rows:       100 (100 scored, 0 failed)",
        "Requests:   200",
        "Tokens:     2,000 in, 600 out",
        "Confidence: mean 0.60, min 0.20, median 0.60, max 1.00",
        "  0.0-0.2         0",
    ]
    assert "  0.6-0.8        20 ######\n  0.8-1.0        40 ############" in text


def test_every_format_has_the_columns_and_values_of_to_df(cli, server, source, out, tmp_path):
    uq = EnsembleUQ(server.chat_openai(), ["exact_match"])
    expected = uq.generate_and_score_sync([f"q{n}" for n in range(5)]).to_df()
    server.bodies.clear()
    for name in ("out.jsonl", "out.parquet", "out.csv", "out.xlsx"):
        assert cli(source, "-o", name, *model_options(server), "--checkpoint", "kept").status == 0
        rows = list(read_table(tmp_path / name))
        assert list(rows[0]) == ["id", *expected.columns]
        assert [row["id"] for row in rows] == ["0000", "0001", "0002", "0003", "0004"]
        assert [float(row["confidence"]) for row in rows] == expected["confidence"].tolist()
    assert len(server.bodies) == 10
    assert pd.DataFrame(read_lines(out)).drop(columns="id").equals(expected)


def test_parquet_columns_keep_their_types(cli, server, tmp_path):
    given = {
        "prompt": ["q1"],
        "small": pa.array([1], pa.int8()),
        "price": [decimal.Decimal("1.10")],
        "at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns", "UTC")),
        "day": [datetime.date(2024, 1, 13)],
        "kind": pa.array(["a"]).dictionary_encode(),
        "nested": [{"a": [1]}],
    }
    pq.write_table(pa.table(given), tmp_path / "in.parquet")
    assert cli("in.parquet", "-o", "out.parquet", *model_options(server)).status == 0
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.select(list(given)).equals(pq.read_table(tmp_path / "in.parquet"))
    assert written.schema.field("error").type == pa.string()


def test_columns_named_like_results_are_kept(job, source, out):
    source.write_text("text,prompt,confidence,input_confidence,error,response\nq1,a,b,c,d,e\n")
    refusal = job("--column", "TEXT")
    assert (refusal.status, "add --new-answers" in refusal.err) == (2, True)
    assert job("--column", "TEXT", "--new-answers").status == 0
    [row] = read_lines(out)
    assert list(row.items())[:9] == [
        ("text", "q1"),
        ("input_prompt", "a"),
        ("input_confidence_2", "b"),
        ("input_confidence", "c"),
        ("input_error", "d"),
        ("input_response", "e"),
        ("prompt", "q1"),
        ("response", "to q1"),
        ("confidence", 0.8),
    ]


def test_a_conversation_or_a_number_is_a_prompt(cli, server, out, tmp_path):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "q1"}]
    path = write_lines(tmp_path / "in.jsonl", [{"prompt": messages}, {"prompt": 0}])
    assert cli(path, "-o", out, *model_options(server)).status == 0
    found = [(row["prompt"], row["response"]) for row in read_lines(out)]
    assert found == [(messages, "to q1"), (0, "to 0")]


@pytest.mark.parametrize(
    "text",
    [
        'prompt,response,sampled_responses\nq,7,"[""7"", ""8"", ""7"", ""7""]"\n',
        "Question;Answer;Samples\nq;7;['7' '8' '7' '7']\n",
        "response,sample 1,sample 2,sample 3,sample 4,sample 5\n7,7,8,7,7,\n",
    ],
)
def test_given_answers_need_no_model(cli, source, out, text):
    source.write_text(text)
    assert cli(source, *GIVEN).status == 0
    [row] = read_lines(out)
    assert (row["response"], row["confidence"], row["sampled_responses"]) == (
        "7",
        0.75,
        list("7877"),
    )


def test_given_logprobs(cli, out, tmp_path):
    rows = [{"response": "a b", "logprobs": logprobs_for("a b", 0.3)}, {"response": "c"}]
    path = write_lines(tmp_path / "in.jsonl", rows)
    assert cli(path, "-o", out, "--scorers", "min_probability").status == 1
    assert [row["confidence"] for row in read_lines(out)] == [pytest.approx(0.3), None]


def test_given_answers_get_samples_from_the_model(job, server, source, out):
    source.write_text("prompt,mine\nq1,to q1\nq1,wrong\n,to q1\n")
    assert job("--response-column", "mine").status == 1
    found = [(row["confidence"], row["error"]) for row in read_lines(out)]
    assert found == [(0.8, None), (0, None), (None, "the prompt is empty")]
    assert len(server.bodies) == 2


def test_the_right_answers_are_not_taken_for_the_models(cli, job, source, out):
    source.write_text("question,answer\nq1,gold\n")
    assert "has no column 'response'" in cli(source, *GIVEN).err
    assert job().status == 0
    assert read_lines(out)[0]["response"] == "to q1"


def test_an_output_can_be_scored_again(cli, out, tmp_path):
    write_lines(tmp_path / "in.jsonl", [{"response": "=a b", "samples": ["=a b", "=a c"]}])
    assert cli("in.jsonl", "-o", "first.csv", "--scorers", "token_overlap").status == 0
    assert cli("first.csv", *GIVEN).status == 0
    [row] = read_lines(out)
    assert (row["response"], row["confidence"]) == ("=a b", 0.5)


def test_a_saved_ensemble(cli, server, source, out):
    uq = EnsembleUQ(scorers=["exact_match", "min_probability"], weights=[3, 1])
    uq.threshold = 0.7
    uq.save("ensemble.json")
    arguments = (source, "-o", out, *model_options(server)[:4], "--ensemble", "ensemble.json")
    assert "Accepted:   2 at the threshold 0.7" in cli(*arguments).out
    assert read_lines(out)[2]["confidence"] == pytest.approx(0.75 * 0.6 + 0.25 * 0.8)

    EnsembleUQ(scorers=uq.scorers, weights=[1, 0]).save("ensemble.json")
    assert "ensemble changed" in cli(*arguments).err
    assert "(0 in this run)" in cli(*arguments, "--update").out
    assert_scored(out, range(5))


def test_failed_rows_give_status_1_and_are_tried_again(job, server, out):
    server.handle = lambda body: failure(400, "no") if prompt_of(body) == "q3" else reply(body)
    status, text, err = job()
    assert (status, "4 scored, 1 failed" in text, "first at row 4" in text) == (1, True, True)
    assert "tries the failed requests again" in err
    assert read_lines(out)[3]["confidence"] is None
    server.handle = reply
    assert job().status == 0
    assert {prompt_of(body) for body in server.bodies} == {"q3"}
    assert_scored(out, range(5))


def test_a_job_that_fails_gives_status_2_and_does_not_bind_the_next(job, server, out):
    server.handle = lambda _: failure(401, "Incorrect API key provided")
    status, _, err = job("--samples", 3)
    assert (status, "cannot be used" in err, out.exists()) == (2, True, False)
    server.handle = reply
    assert job().status == 0


def test_sizes_past_the_limits_fail_their_own_rows(job, server, source, out):
    def at_length(body):
        length = prompt_of(body)
        return completion(body, "a" * int(length)) if length.isdigit() else reply(body)

    server.handle = at_length
    prompts = ["x" * MOST_PROMPT_CHARACTERS, "x" * (MOST_PROMPT_CHARACTERS + 1)]
    prompts += [MOST_ANSWER_CHARACTERS, MOST_ANSWER_CHARACTERS + 1, ""]
    source.write_text("id,prompt\n" + "".join(f"1,{prompt}\n" for prompt in prompts))
    assert "2 will fail" in job("--dry-run").out
    assert job("--samples", 1).status == 1
    assert [row["error"] for row in read_lines(out)] == [
        None,
        "the prompt is longer than 4,000,000 characters",
        None,
        "an answer is longer than 200,000 characters",
        "the prompt is empty",
    ]
    assert len(server.bodies) == 6
    assert read_lines(out)[1]["prompt"] == prompts[1]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["-o", "out.txt"], "Use one of .jsonl"),
        (["-o", "in.csv", "--overwrite"], "must be three files"),
        (["-o", "in.csv/out.csv"], "in.csv"),
        (["--column", "text"], "no column 'text'"),
        (["--scorers", "exact"], "Did you mean 'exact_match'"),
        (["--ensemble", "e.json"], "Leave --scorers out"),
        (["--max-concurrency", 0], "max_concurrency"),
    ],
)
def test_a_wrong_option_costs_nothing(job, server, tmp_path, more, cause):
    status, _, err = job(*more)
    assert (status, cause in err, server.bodies) == (2, True, []), err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_bad_last_row_costs_nothing(job, server, source):
    source.write_text('prompt,response,samples\nq1,a,"[""a""]"\nq2,a,a|b\n')
    status, _, err = job("--samples", 5)
    assert (status, server.bodies) == (2, [])
    assert "line 3 cannot be used: in column 'samples', 'a|b' is not a list" in err


def test_a_file_that_is_not_the_jobs_own_stays(job, server, out):
    for mine in ("before the job", "edited after it"):
        out.write_text(mine)
        status, _, err = job()
        assert (status, "--overwrite" in err, server.bodies) == (2, True, [])
        assert out.read_text() == mine
        assert job("--overwrite").status == 0
    assert server.bodies == []
    assert job().status == 0
    assert_scored(out, range(5))


def test_a_disk_that_fills_under_the_output_leaves_the_old_one(job, out, monkeypatch, tmp_path):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    job()
    monkeypatch.setattr("os.fsync", full)
    status, _, err = job()
    assert (status, "Make room on the disk" in err) == (2, True)
    assert_scored(out, range(5))
    assert not list(tmp_path.glob(".*unfinished*"))


def test_a_file_saved_while_the_job_runs_stays(job, server, out):
    server.handle = lambda body: out.write_text("mine") and reply(body)
    assert job().status == 2
    assert out.read_text() == "mine"


def test_an_earlier_jobs_output_stays_although_nothing_was_paid_for_it(cli, source, out):
    source.write_text("response,sample_1\na,a\n")
    assert cli(source, *GIVEN).status == 0
    source.write_text("response,sample_1\na,b\n")
    assert [cli(source, *GIVEN).status, cli(source, *GIVEN).status] == [2, 2]
    assert read_lines(out)[0]["confidence"] == 1
    assert cli(source, *GIVEN, "--update").status == 0
    assert read_lines(out)[0]["confidence"] == 0


def test_changed_input_is_noticed_and_update_pays_for_new_rows_only(job, server, source, out):
    job()
    write_prompts(source, edited := [4, 9, 0, 1, 2])
    assert "Requests:   2 " in job("--update", "--dry-run").out
    status, _, err = job()
    assert (status, server.bodies) == (2, [])
    assert "input changed. Add --update" in err
    assert_scored(out, range(5))
    assert "Requests:   10 (2 in this run)" in job("--update").out
    assert_scored(out, edited)


def test_changed_settings_are_never_mixed_in(job, server):
    job()
    for more in ([], ["--update"]):
        status, _, err = job("--max-tokens", 9, *more)
        assert (status, server.bodies, "--update" in err) == (2, [], False)
        assert "max_tokens changed from none to 9" in err
    for requests in (10, 0):
        assert job("--max-tokens", 9, "--overwrite").status == 0
        assert len(server.bodies) == requests


def test_an_input_edited_midway_gives_no_row_anothers_score(job, server, source, out):
    def edit(body):
        if len(server.bodies) == 10:
            write_prompts(source, reversed(range(5)))
        return reply(body)

    server.handle = edit
    status, _, err = job()
    assert (status, "changed while the job ran" in err, out.exists()) == (2, True, False)
    assert "(0 in this run)" in job("--update").out
    assert_scored(out, reversed(range(5)))


def test_a_dry_run_counts_what_the_job_then_asks(job, server, tmp_path):
    assert job("--dry-run", "--max-calls-per-min", 2).out.splitlines() == [
        "Rows:       5",
        "Requests:   10 (30 if the server gives one sample a request)",
        "Time:       about 5 min at the rate limit",
    ]
    assert (server.bodies, [path.name for path in tmp_path.iterdir()]) == ([], ["in.csv"])
    job()
    assert len(server.bodies) == 10
    assert "Requests:   0\n" in job("--dry-run").out


def test_a_dry_run_knows_that_seeded_samples_take_a_request_each(job, server):
    assert "Requests:   30\n" in job("--seed", 1, "--dry-run").out
    job("--seed", 1)
    assert len(server.bodies) == 30


def test_adaptive_sampling_stays_within_its_dry_run(job, server, out):
    options = ("--adaptive", "--samples", 10)
    ceiling = int(job(*options, "--dry-run").out.split("at most ")[1].split()[0])
    assert job(*options).status == 0
    assert 10 <= len(server.bodies) < ceiling
    assert read_lines(out)[0]["num_samples"] < 10
    assert "at most 0\n" in job(*options, "--dry-run").out


def test_the_concurrency_limit_holds(job, server):
    async def slowly(body):
        await asyncio.sleep(0.02)
        return reply(body)

    server.handle = slowly
    assert job("--max-concurrency", 2).status == 0
    assert server.most_at_once <= 2
