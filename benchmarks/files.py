"""`uqlm-like score` under kill -9, and at ten times the rows.

    PYTHONPATH=. python benchmarks/files.py kill --rows 5000
    PYTHONPATH=. python benchmarks/files.py scale --rows 5000 --input csv --output jsonl

The server is on loopback and answers at once, so the figures are about the command itself.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.server import Server, completion, prompt_of
from uqlm_like.batch.readers import read_table
from uqlm_like.batch.writers import Output, writer_for

SAMPLES, IN_FLIGHT, REQUESTS_A_ROW = 5, 32, 2


class Model(Server):
    """Answers "N: ..." with N. Of its samples, N % 5 say something else."""

    def __init__(self):
        super().__init__(self._reply)
        self.requests = 0

    def _reply(self, body):
        self.requests += 1
        self.bodies.clear()
        self.paths.clear()
        number = int(prompt_of(body).partition(":")[0])
        wrong = number % SAMPLES if body["temperature"] else 0
        texts = ["other" if i < wrong else str(number) for i in range(body.get("n") or 1)]
        return completion(body, texts)


class Job:
    def __init__(self, folder, model, rows, options):
        self.rows, self.model = rows, model
        self.source = Path(folder, f"in-{rows}.{options.input}")
        self.output = Path(folder, f"out-{rows}.{options.output}")
        question = "what is the number at the start of this question, and nothing else?"
        prompts = Output(
            ["id", "prompt"], lambda: ([f"{n:07}", f"{n}: {question}"] for n in range(rows))
        )
        writer_for(self.source)(self.source, prompts)

    def start(self):
        command = [sys.executable, "-m", "uqlm_like", "score", self.source, "-o", self.output]
        command += ["--model", "openai:m", "--base-url", f"{self.model.url}/v1"]
        command += ["--scorers", "exact_match", "--max-concurrency", str(IN_FLIGHT)]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def measure(self):
        """Seconds and peak megabytes of one run to the end."""
        began, process = time.perf_counter(), self.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        assert status == 0
        self.check()
        return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    def check(self):
        """Every row once, in order, with its own answer and score."""
        table = read_table(self.output)
        assert len(table) == self.rows
        for n, row in enumerate(table):
            assert (row["id"], row["response"]) == (f"{n:07}", str(n))
            assert abs(float(row["confidence"]) - (1 - n % SAMPLES / SAMPLES)) < 1e-9
            assert int(row["num_samples"]) == SAMPLES


def kill(folder, model, options):
    chance = random.Random(options.seed)
    start_up, _ = Job(folder, model, 1, options).measure()
    job, model.requests = Job(folder, model, options.rows, options), 0
    needed, kills, paying_kills = options.rows * REQUESTS_A_ROW, 0, 0
    longest_wait = start_up
    while True:
        before, process = model.requests, job.start()
        # Most kills fall among the requests; the others in starting, reading back or writing.
        is_among_requests = before < needed and chance.random() < 0.8
        if is_among_requests:
            target = min(needed, before + chance.randint(1, max(1, 2 * needed // options.kills)))
            while model.requests < target and process.poll() is None:
                time.sleep(0.001)
        elif before >= needed:
            longest_wait *= 1.3
        try:
            assert process.wait(chance.uniform(0, 0.05 if is_among_requests else longest_wait)) == 0
            break
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        kills += 1
        paying_kills += model.requests > before
    job.check()
    repeated = model.requests - needed
    assert 0 <= repeated <= paying_kills * IN_FLIGHT
    assert not list(Path(folder).glob(".*unfinished*"))
    print(f"{options.rows:,} rows, each once and in order, after {kills} kills")
    print(f"{paying_kills} of the killed runs had made requests, at most {IN_FLIGHT} at a time")
    print(f"{needed:,} requests were needed, and {repeated:,} were repeated")


def scale(folder, model, options):
    print(f"{options.input} to {options.output}; the run with 1 row shows the start-up\n")
    print("| rows | seconds | peak MB | checkpoint MB | seconds to run again | peak MB |")
    print("|---|---|---|---|---|---|")
    for rows in (1, options.rows, 10 * options.rows):
        job = Job(folder, model, rows, options)
        first, paid, again = job.measure(), model.requests, job.measure()
        assert model.requests == paid
        kept = Path(f"{job.output}.checkpoint").stat().st_size / 2**20
        cells = (f"{figure:.1f}" for figure in (*first, kept, *again))
        print(f"| {rows:,} | {' | '.join(cells)} |", flush=True)


def main():
    formats = ("csv", "jsonl", "parquet", "xlsx")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("kill", "scale"))
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--input", choices=formats, default="csv")
    parser.add_argument("--output", choices=formats, default="jsonl")
    parser.add_argument("--kills", type=int, default=20, help="roughly, among the requests")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        {"kill": kill, "scale": scale}[options.what](folder, model, options)


if __name__ == "__main__":
    main()
