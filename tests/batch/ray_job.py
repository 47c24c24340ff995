"""Run by test_ray.py in a process of its own: python -m tests.batch.ray_job URL OUTPUT."""

import os
import sys
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from uqlm_like import EnsembleUQ
from uqlm_like.batch.distributed import score_dataset

TABLE = pa.table(
    {
        "id": [f"{number:04}" for number in range(40)],
        "Question": ["" if number == 7 else f"q{number}" for number in range(40)],
        "error": ["mine"] * 40,
    }
)


def quantifier(url):
    from langchain_openai import ChatOpenAI

    # Each request tells the server which quantifier, in which process, made it.
    maker = {"maker": f"{os.getpid()} {uuid.uuid4()}"}
    llm = ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="none", extra_body=maker)
    return EnsembleUQ(llm, ["exact_match", "min_probability"], max_concurrency=4)


def main(url, output):
    import ray

    ray.init(
        address="local",
        include_dashboard=False,
        num_cpus=3,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=100 * 2**20,
    )
    try:
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        dataset = ray.data.from_arrow(TABLE)
        scored = score_dataset(dataset, lambda: quantifier(url), workers=2, batch_size=5)
        assert not dataset.context.execution_options.preserve_order
        assert not ray.data.DataContext.get_current().execution_options.preserve_order
        assert scored.context.execution_options.preserve_order
        for _ in range(2):
            table = pa.concat_tables(ray.get(scored.to_arrow_refs()))
        pq.write_table(table, output)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
