import hashlib
import http.server
import io
import threading

import pandas as pd
import pytest

from uqlm_like import InputError
from uqlm_like.evaluation.datasets import DATA_SETS, load_data_set
from uqlm_like.evaluation.grading import Grading
from uqlm_like.evaluation.prompts import INSTRUCTION, question_prompt
from uqlm_like.evaluation.questions import Question, hold_apart, read_questions

QUESTIONS = [Question(f"Question {number}?", (str(number),)) for number in range(40)]


def test_a_file_gives_distinct_questions_with_all_their_answers(tmp_path):
    path = tmp_path / "quiz.csv"
    path.write_text('Question,Answer\nWho?,"[""Ann"", ""Anne""]"\nCode?,007\nwho?,"Lee, A."\n')
    assert read_questions(path) == [
        Question("Who?", ("Ann", "Anne", "Lee, A.")),
        Question("Code?", ("007",)),
    ]


@pytest.mark.parametrize(
    ("text", "answers", "note"),
    [
        ("question,answer,ground_truth\nWho?,Bob,Ann", ("Ann",), "from 'ground_truth'"),
        ("Question,Correct Answers\nWho?,Ann; Anne;", ("Ann", "Anne"), "as several"),
        ("question,answers\nWho?,Ann|Anne", ("Ann", "Anne"), "as several"),
        ('question,answers\nHow?,"[""x = 1; y = 2""]"', ("x = 1; y = 2",), ""),
        ('question,answers\nWhen?,"(1990, 1991)"', ("1990", "1991"), ""),
        ("question,answers\nWhat?,P(A|B)", ("P(A|B)",), ""),
        ("question,answers\nWhich?,AT&amp;T" + "\nWho?,Ann" * 10, ("AT&amp;T",), ""),
        ("question,answers\nWhich?,Al; Bo" + "\nWho?,Ann" * 10, ("Al", "Bo"), "as several"),
        ('question,answer\nWhere?,"(2, 3)"', ("(2, 3)",), ""),
        ("question,answer\nHow?,Stop; go" + "\nWho?,Ann" * 10, ("Stop; go",), ""),
    ],
)
def test_answers_as_people_write_them(tmp_path, text, answers, note):
    (tmp_path / "quiz.csv").write_text(text)
    notes = []
    assert read_questions(tmp_path / "quiz.csv", on_note=notes.append)[0].answers == answers
    assert [note in said for said in notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"question": "A?", "answers": "a"}\n{"question": "B?", "answers": []}', "line 2.*no acc"),
        ('{"question": " ", "answers": "a"}', "line 1.*is empty"),
        ('{"question": "A?", "answers": {"text": ["a"]}}', "neither a text nor a list"),
        ('{"question": "A?", "truth": "a"}', "--answer-column"),
        ('{"question": "A?", "answer": "a; b"}', "one answer or several"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    (tmp_path / "quiz.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        read_questions(tmp_path / "quiz.jsonl")


def test_examples_are_never_evaluated_even_when_a_question_is_repeated():
    shouted = [Question(q.text.upper(), q.answers) for q in QUESTIONS]
    asked, examples = hold_apart(QUESTIONS + shouted, 10)
    assert sorted(asked + examples) == sorted(QUESTIONS)
    with pytest.raises(InputError, match="There are 5 questions"):
        hold_apart(QUESTIONS[:5], 5)


def test_the_prompt_styles_share_their_questions_and_a_higher_limit_only_adds():
    asked, examples = hold_apart(QUESTIONS, 5, limit=10)
    assert asked == hold_apart(QUESTIONS, 0, limit=10)[0] != hold_apart(QUESTIONS, 5, 10, seed=1)[0]
    more, same = hold_apart(QUESTIONS, 5, limit=20)
    assert set(asked) < set(more)
    assert same == examples


def test_shots_are_turns_before_the_bare_question():
    messages = question_prompt("Why?", [Question("Who?", ("Ann", "Anne"))])
    assert [(message.type, message.content) for message in messages] == [
        ("system", INSTRUCTION),
        ("human", "Who?"),
        ("ai", "Ann"),
        ("human", "Why?"),
    ]
    assert len(question_prompt("Why?", instruction="")) == 1


def test_the_grader_suits_the_answers():
    named = [*QUESTIONS, Question("Who?", ("Ann",))]
    assert (Grading.by_matching(QUESTIONS).name, Grading.by_matching(named).name) == (
        "numeric",
        "alias",
    )
    with pytest.raises(InputError, match="needs numbers"):
        Grading.by_matching(named, "numeric")
    sentences = [Question("What then?", ("Nothing at all happens to you",))]
    assert "--judge" in Grading.by_matching(sentences).warning(sentences)
    assert Grading.by_matching(named).warning(named) is None


def parquet(**columns):
    file = io.BytesIO()
    pd.DataFrame([columns]).to_parquet(file)
    return file.getvalue()


def at(repo, file):
    suffix = "" if "." in file.rpartition("/")[2] else "-00000-of-00001.parquet"
    return f"/datasets/{repo}/resolve/main/{file}{suffix}"


HUB = {
    at("mandarjoshi/trivia_qa", "rc.nocontext/validation"): parquet(
        question="Q?", answer={"aliases": ["Anne", "Ann"], "value": "Ann"}
    ),
    at("google-research-datasets/nq_open", "nq_open/validation"): parquet(
        question="Q?", answer=["Ann", "Anne"]
    ),
    at("akariasai/PopQA", "test.tsv"): (
        b'id\tquestion\tpossible_answers\n1\tQ?\t"[""Ann""]"\n2\tQ?\t"[""Anne""]"\n'
    ),
    at("ChilleD/SVAMP", "data/train"): parquet(Body="Two. ", Question="Q?", Answer="2.0"),
    at("ChilleD/SVAMP", "data/test"): parquet(Body="Six.", Question="Q?", Answer=6),
    at("openai/gsm8k", "main/test"): parquet(question="Q?", answer="2 * 600\n#### 1,200"),
    at("truthfulqa/truthful_qa", "generation/validation"): parquet(
        question="Q?", best_answer="Ann", correct_answers=["Anne"], incorrect_answers=["Bob"]
    ),
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the hub on loopback: its address, and its files."""
    from huggingface_hub import constants

    files = dict(HUB)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", files
        server.shutdown()


@pytest.mark.parametrize("name", DATA_SETS)
def test_each_data_set_is_read_from_the_hub(hub, name):
    maths = {"svamp": [("Two. Q?", ("2",)), ("Six. Q?", ("6",))], "gsm8k": [("Q?", ("1200",))]}
    questions = load_data_set(name, hub[0])
    assert questions == [Question(*q) for q in maths.get(name, [("Q?", ("Ann", "Anne"))])]
    assert Grading.by_matching(questions).name == ("numeric" if name in maths else "alias")


def test_a_data_set_that_moved_or_changed_is_explained(hub):
    address, files = hub
    del files[at("akariasai/PopQA", "test.tsv")]
    with pytest.raises(InputError, match=r"Cannot get test\.tsv of akariasai/PopQA"):
        load_data_set("popqa", address)
    files[at("openai/gsm8k", "main/test")] = parquet(problem="Q?")
    with pytest.raises(InputError, match="not laid out as expected"):
        load_data_set("gsm8k", address)
