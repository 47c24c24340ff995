"""Logs that hold a provider's requests and replies as they were sent."""

import json

import pandas as pd
import pytest
from openai.types.chat import ChatCompletion

from tests.batch.conftest import model_options, read_lines
from tests.batch.test_score import GIVEN, write_lines
from tests.support.server import completion

ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "q2"}]


def logged(*texts, ending="stop"):
    reply = completion({"model": "m", "logprobs": True}, list(texts))
    reply["choices"][0]["finish_reason"] = ending
    return reply


def anthropic(text):
    blocks = [{"type": "text", "text": text}]
    own = {"stop_reason": "end_turn", "stop_sequence": None}
    return {"type": "message", "role": "assistant", "content": blocks, **own}


ROWS = [
    {"messages": ASK, "response": logged("Oslo"), "sampled_responses": logged("Oslo", "Rome")},
    {"messages": ASK, "response": anthropic("Oslo"), "sampled_responses": [anthropic("Oslo")] * 2},
    {"messages": ASK, "response": logged("Oslo", ending="error"), "sampled_responses": ["Oslo"]},
]


@pytest.mark.parametrize("spell", [None, json.dumps, repr])
def test_replies_are_read_from_objects_and_from_cells_of_text(cli, tmp_path, spell):
    if spell:
        pd.DataFrame(ROWS).map(spell).to_csv(source := tmp_path / "log.csv", index=False)
    else:
        source = write_lines(tmp_path / "log.jsonl", ROWS)
    assert cli(source, *GIVEN).status == 1
    rows = read_lines(tmp_path / "out.jsonl")
    assert [(row["prompt"], row["exact_match"]) for row in rows] == [
        ("q2", 0.5),
        ("q2", 1),
        ("q2", None),
    ]
    assert rows[0]["sampled_responses"] == ["Oslo", "Rome"]
    assert "logprob" in str(rows[0]["input_sampled_responses"])  # no value of the input is lost


@pytest.mark.parametrize("column", ["messages", "response"])
def test_the_answer_that_ends_a_conversation_is_not_shown_to_the_samples(
    cli, server, tmp_path, column
):
    row = {"messages": [*ASK, {"role": "assistant", "content": "to q2"}], "response": "to q2"}
    source = write_lines(
        tmp_path / "log.jsonl", [{"messages": row["messages"], column: row[column]}]
    )
    cli(source, "-o", "out.jsonl", "--response-column", column, *model_options(server))
    assert server.bodies[0]["messages"] == ASK
    [scored] = read_lines(tmp_path / "out.jsonl")
    assert (scored["response"], scored["exact_match"]) == ("to q2", 0.6)

    server.bodies.clear()
    cli("out.jsonl", "-o", "again.jsonl", "--samples", 6, *model_options(server))
    assert [body["messages"] for body in server.bodies] == [ASK]


def test_a_table_of_an_sdks_objects_can_be_saved_as_it_is(cli, tmp_path):
    oslo, rome = (ChatCompletion.model_construct(**logged(text)) for text in ("Oslo", "Rome"))
    messages = [{"role": "user", "content": "q1"}, rome.choices[0].message, ASK[1]]
    table = pd.DataFrame([{"messages": messages, "response": oslo, "samples": [oslo, rome]}])
    table.to_csv(source := tmp_path / "log.csv", index=False)
    assert cli(source, *GIVEN).status == 0
    [row] = read_lines(tmp_path / "out.jsonl")
    assert (row["prompt"], row["exact_match"]) == ("q2", 0.5)
    assert row["sampled_responses"] == ["Oslo", "Rome"]
