import asyncio
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from langchain_core.rate_limiters import InMemoryRateLimiter

from tests.batch.conftest import reply
from tests.batch.ray_job import TABLE, quantifier
from tests.support.fakes import WordComparer, answering
from tests.support.server import prompt_of
from uqlm_like import BlackBoxUQ, InputError
from uqlm_like.batch.distributed import BatchScorer, score_dataset
from uqlm_like.local import loading


def test_a_real_ray_gives_the_rows_of_a_single_process(server, tmp_path):
    pytest.importorskip("ray")
    second_has_begun = asyncio.Event()

    async def first_waits(body):
        """So both workers are seen to work, and batches finish out of order."""
        if len({other["maker"] for other in server.bodies}) > 1:
            second_has_begun.set()
        if prompt_of(body) == "q0":
            await second_has_begun.wait()
        return reply(body)

    server.handle = first_waits
    # Without this file Ray asks cloud metadata servers where it is, even with reporting off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    with tempfile.TemporaryDirectory() as short_path:  # for Ray's sockets
        offline = {
            "HOME": str(tmp_path),
            "RAY_TMPDIR": short_path,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: stay on loopback
        }
        ending = subprocess.run(
            [sys.executable, "-m", "tests.batch.ray_job", server.url, tmp_path / "out.parquet"],
            cwd=Path(__file__).parents[2],
            env=os.environ | offline,
            capture_output=True,
            text=True,
            timeout=400,
        )
    assert ending.returncode == 0, ending.stderr[-3000:]
    makers = {body["maker"] for body in server.bodies}
    assert len(makers) == len({maker.split()[0] for maker in makers}) == 2
    assert (len(server.bodies), server.most_at_once <= 4) == (2 * 39, True)

    found = pq.read_table(tmp_path / "out.parquet")
    assert found.select([0, 1, 2]).equals(TABLE.rename_columns(["id", "Question", "input_error"]))
    assert found["fields"].null_count == found["weakest_field"].null_count == 40
    others = ["id", "Question", "input_error", "fields", "weakest_field"]
    rows = found.drop_columns(others).to_pylist()
    assert rows.pop(7)["error"] == "the prompt is empty"
    prompts = [prompt for prompt in TABLE["Question"].to_pylist() if prompt]
    expected = quantifier(server.url).generate_and_score_sync(prompts).to_df()
    pd.testing.assert_frame_equal(pd.DataFrame(rows), expected)


def test_batches_with_and_without_fields_have_one_schema():
    def scored(answer, sample):
        uq = BlackBoxUQ(answering(answer, [sample]), nli=WordComparer())
        return BatchScorer(uq, 1)(pa.table({"prompt": ["q"]}))

    table = scored('{"a": 1, "b": 2}', '{"a": 1, "b": 3}')
    [row] = table.to_pylist()
    assert row["weakest_field"] == "b"
    assert [(f["path"], f["alternatives"]) for f in row["fields"]] == [("a", []), ("b", ["3"])]
    assert scored("Paris", "Paris").schema == table.schema


def test_each_worker_gets_its_share_of_the_limits():
    uq = BlackBoxUQ(answering("a"), ["exact_match"], max_concurrency=10, max_calls_per_min=90)
    share = BatchScorer(uq, workers=4).run.endpoints[0].client.limits
    assert (share.max_concurrency, share.max_calls_per_min) == (2, 22.5)
    assert uq.client.limits.max_calls_per_min == 90


def test_a_worker_loads_a_model_once(monkeypatch):
    loads = []
    models = types.SimpleNamespace(NLIModel=lambda name, *_: loads.append(name) or WordComparer())
    monkeypatch.setitem(sys.modules, "uqlm_like.local.nli", models)
    monkeypatch.setattr(loading, "_loaded", {})
    worker = BatchScorer(BlackBoxUQ(answering("a b", ["a", "a b"]), nli_model_name="mine"), 2)
    for _ in range(3):
        assert worker(pa.table({"prompt": ["q"]}))["error"].to_pylist() == [None]
    assert loads == ["mine"]


def test_limits_that_cannot_be_divided_are_refused():
    with pytest.raises(InputError, match="from 1 to max_concurrency"):
        BatchScorer(BlackBoxUQ(answering("a"), max_concurrency=2), workers=3)
    with pytest.raises(InputError, match="max_calls_per_min"):
        BatchScorer(BlackBoxUQ(answering("a", rate_limiter=InMemoryRateLimiter())), workers=2)


def test_a_model_that_cannot_travel_is_refused_with_the_way_out(server):
    pytest.importorskip("ray.data")
    with pytest.raises(InputError, match="Pass a function"):
        score_dataset(None, BlackBoxUQ(server.chat_openai()), workers=2)
