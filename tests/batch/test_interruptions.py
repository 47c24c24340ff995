"""The real command in a process of its own, stopped in each way, then run again."""

import asyncio
import signal
import subprocess
import sys
import threading

import pytest

from tests.batch.conftest import assert_scored, model_options, reply, write_prompts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and rlimits")

ROWS, IN_FLIGHT = 100, 4
# A limit on the size of files fails a write halfway, as a full disk does.
COMMAND = """
import os, resource, signal, sys
from uqlm_like.cli.main import main
{}
main()
"""


@pytest.fixture
def arguments(server, tmp_path):
    write_prompts(tmp_path / "in.csv", range(ROWS))
    limit = ["--max-concurrency", str(IN_FLIGHT)]
    return ["in.csv", "-o", "out.jsonl", *model_options(server), *limit]


@pytest.fixture
def start(cli, arguments):
    started = []

    def in_a_process(first=""):
        command = [sys.executable, "-B", "-c", COMMAND.format(first), "score", *arguments]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield in_a_process
    for process in started:
        process.kill()
        process.communicate()


def test_kills_and_interrupts_repeat_only_requests_in_flight(
    cli, server, start, arguments, tmp_path
):
    stops = {37: signal.SIGKILL, 90: signal.SIGINT, 151: signal.SIGKILL}

    def stop_at_times(body):
        if stop := stops.get(len(server.bodies)):
            process.send_signal(stop)
        return reply(body)

    server.handle = stop_at_times
    for status in (-9, 130, -9):
        process = start()
        _, err = process.communicate(timeout=120)
        assert process.returncode == status, err
        assert ("The same command carries on" in err) == (status == 130)
        assert not (tmp_path / "out.jsonl").exists()

    # Once more, with the output written but not yet in its place.
    start("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)").wait(timeout=120)
    assert len(list(tmp_path.glob(".*unfinished*"))) == 1
    paid = len(server.bodies)
    assert paid <= 2 * ROWS + len(stops) * IN_FLIGHT

    assert cli(*arguments).status == 0
    assert len(server.bodies) == paid
    assert_scored(tmp_path / "out.jsonl", range(ROWS))
    assert {path.name for path in tmp_path.iterdir()} == {
        "in.csv",
        "out.jsonl",
        "out.jsonl.checkpoint",
    }


def test_a_full_disk_stops_the_paying_and_loses_nothing(cli, server, start, arguments, tmp_path):
    process = start("resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))")
    _, err = process.communicate(timeout=120)
    assert (process.returncode, "If the disk is full" in err) == (2, True), err
    assert 2 * IN_FLIGHT < len(server.bodies) < ROWS
    assert cli(*arguments).status == 0
    assert len(server.bodies) <= 2 * ROWS + 2 * IN_FLIGHT
    assert_scored(tmp_path / "out.jsonl", range(ROWS))


def test_a_second_process_is_turned_away(cli, server, start, arguments):
    asked = threading.Event()

    async def never(_):
        asked.set()
        await asyncio.Event().wait()

    server.handle = never
    start()
    assert asked.wait(120)
    status, _, err = cli(*arguments, "--overwrite")
    assert (status, "in use by another run" in err) == (2, True)
