"""A job with a prompt that the server always blocks."""

from tests.batch.conftest import model_options, read_lines, reply, write_prompts
from tests.support.server import failure, prompt_of


def test_each_resume_writes_the_other_rows_and_saves_no_secret(cli, server, tmp_path):
    source, out = write_prompts(tmp_path / "in.csv", range(12)), tmp_path / "out.jsonl"
    headers = ("--model-option", 'default_headers={"Helicone-Auth": "quince-77"}')

    def handle(body):
        return failure(403, "blocked for quince-77") if prompt_of(body) == "q0" else reply(body)

    server.handle = handle
    for _ in range(2):
        assert cli(source, "-o", out, *model_options(server), *headers).status == 1
        assert [row["confidence"] is None for row in read_lines(out)] == [True] + [False] * 11
    saved = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"quince-77" in content for content in saved)
