"""Callers take turns at a local model. Order is checked, never time."""

import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uqlm_like import BlackBoxUQ
from uqlm_like.collectors import relations
from uqlm_like.evidence import DIFFERENT
from uqlm_like.local.worker import Batcher, model_thread, on_behalf_of


class Recorder:
    """A model that notes its batches. Each request is a name and a size."""

    def __init__(self, capacity):
        self.batches = []
        self.batcher = Batcher(self.work, capacity=capacity, size=lambda r: r[1], linger=0)

    def work(self, jobs):
        self.batches.append([job.request for job in jobs])
        for job in jobs:
            job.finish(job.request)

    def run(self, submit):
        """The batches, when all that `submit` sends is waiting before the first one."""
        gate = threading.Event()
        model_thread().submit(gate.wait)
        try:
            futures = submit()
        finally:
            gate.set()
        for future in futures:
            future.result(timeout=60)
        return self.batches


def names(batches):
    return ["".join(name for name, _ in batch) for batch in batches]


def test_small_calls_share_the_second_batch_behind_a_large_call():
    model = Recorder(capacity=4)
    calls = [[("L", 1)] * 10, [("a", 1)], [("b", 2)]]
    batches = model.run(lambda: [f for call in calls for f in model.batcher.submit(call)])
    assert names(batches) == ["LLLL", "ab", "LLLL", "LL"]


def test_many_small_calls_of_one_caller_get_one_turn():
    model = Recorder(capacity=2)

    def submit():
        with on_behalf_of(model):
            futures = [model.batcher.submit([("L", 1)])[0] for _ in range(6)]
        return futures + model.batcher.submit([("a", 1)])

    assert names(model.run(submit)) == ["LL", "a", "LL", "LL"]


@given(st.lists(st.lists(st.integers(1, 7), max_size=6), max_size=6))
def test_each_request_runs_once_in_its_callers_order_and_within_the_capacity(sizes):
    model = Recorder(capacity=5)
    calls = [[((i, j), size) for j, size in enumerate(own)] for i, own in enumerate(sizes)]
    batches = model.run(lambda: [f for call in calls for f in model.batcher.submit(call)])
    done = [request for batch in batches for request in batch]
    assert sorted(done, key=lambda request: request[0][0]) == [r for call in calls for r in call]
    assert all(len(batch) == 1 or sum(size for _, size in batch) <= 5 for batch in batches)


@pytest.mark.parametrize("rows, samples", [(1, 200), (50, 4)])
async def test_a_small_run_ends_before_a_quarter_of_a_large_one(monkeypatch, rows, samples):
    large_is_waiting, small_is_waiting, order = asyncio.Event(), threading.Event(), []

    def work(jobs):
        small_is_waiting.wait(60)
        for job in jobs:
            order.append(job.request)
            job.finish(DIFFERENT)

    class Model:
        batcher = Batcher(work, capacity=8, size=lambda _: 1)
        asked = 0

        async def relate(self, question, pairs):
            futures = self.batcher.submit([question] * len(pairs))
            self.asked += 1
            if self.asked == rows:
                large_is_waiting.set()
            if question == "Small?":
                small_is_waiting.set()
            return await asyncio.gather(*map(asyncio.wrap_future, futures))

    async def load(*_, model=Model()):  # noqa: B008
        return model

    monkeypatch.setattr(relations, "load_nli", load)
    uq = BlackBoxUQ(scorers=["entailment"], compare="whole")
    others = [f"town {number}" for number in range(samples)]
    large = asyncio.create_task(uq.score(["Large?"] * rows, ["Lima"] * rows, [others] * rows))
    await large_is_waiting.wait()
    await asyncio.gather(large, uq.score("Small?", "Lima", ["Quito"]))
    assert order.count("Large?") == 400
    assert "Small?" in order[:100]
    assert "Small?" not in order[100:]
