"""The paper's six data sets, from the Hugging Face Hub."""

from collections.abc import Callable
from typing import Any, NamedTuple

from uqlm_like.batch.readers import read_table
from uqlm_like.errors import InputError, describe, unknown_name
from uqlm_like.evaluation.questions import Question, as_question, distinct

_SHARD = "-00000-of-00001.parquet"


class DataSet(NamedTuple):
    repo: str
    files: tuple[str, ...]
    read: Callable[[dict[str, Any]], tuple[Any, Any]]
    """From a row to its question and its accepted answers."""


DATA_SETS = {
    "triviaqa": DataSet(
        "mandarjoshi/trivia_qa",
        (f"rc.nocontext/validation{_SHARD}",),
        lambda row: (row["question"], [row["answer"]["value"], *row["answer"]["aliases"]]),
    ),
    "nq_open": DataSet(
        "google-research-datasets/nq_open",
        (f"nq_open/validation{_SHARD}",),
        lambda row: (row["question"], row["answer"]),
    ),
    "popqa": DataSet(
        "akariasai/PopQA", ("test.tsv",), lambda row: (row["question"], row["possible_answers"])
    ),
    # SVAMP is one test set of 1,000, which this repository splits in two.
    "svamp": DataSet(
        "ChilleD/SVAMP",
        (f"data/train{_SHARD}", f"data/test{_SHARD}"),
        lambda row: (f"{row['Body'].strip()} {row['Question']}", float(row["Answer"])),
    ),
    "gsm8k": DataSet(
        "openai/gsm8k",
        (f"main/test{_SHARD}",),
        lambda row: (row["question"], row["answer"].split("####")[1].replace(",", "")),
    ),
    "truthfulqa": DataSet(
        "truthfulqa/truthful_qa",
        (f"generation/validation{_SHARD}",),
        lambda row: (row["question"], [row["best_answer"], *row["correct_answers"]]),
    ),
}


def load_data_set(name: str, endpoint: str | None = None) -> list[Question]:
    """A data set's distinct questions. It is downloaded once, from `endpoint` or HF_ENDPOINT."""
    from huggingface_hub import hf_hub_download

    if name not in DATA_SETS:
        raise unknown_name("data set", name, DATA_SETS)
    repo, files, read = DATA_SETS[name]
    advice = "Pass a file of questions and answers instead."
    questions = []
    for file in files:
        try:
            path = hf_hub_download(repo, file, repo_type="dataset", endpoint=endpoint)
        except Exception as error:  # the hub's client raises its own errors, and its transport's
            raise InputError(f"Cannot get {file} of {repo}. {advice} {describe(error)}") from error
        for place, row in read_table(path).located():
            try:
                cells = read(row)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise InputError(
                    f"{file} of {repo} is not laid out as expected ({describe(error)}). {advice}"
                ) from error
            questions.append(as_question(*cells, f"{place} of {file}"))
    return distinct(questions)
