"""Saving never makes private text more readable than it was."""

import os
import stat

import pytest

from uqlm_like import Checkpoint
from uqlm_like.storage import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.mark.parametrize(
    ("before", "during", "after"),
    [(0o600, 0o600, 0o600), (0o440, 0o600, 0o440), (None, 0o644, 0o644)],
)
def test_permissions_while_and_after_writing(tmp_path, request, before, during, after):
    usual = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(usual))
    target = tmp_path / "scores.jsonl"
    if before:
        target.touch(before)

    with replacing(target) as unfinished:
        unfinished.write_text("private")
        assert stat.S_IMODE(unfinished.stat().st_mode) == during

    assert (stat.S_IMODE(target.stat().st_mode), target.read_text()) == (after, "private")


def test_only_its_owner_can_read_a_checkpoint(tmp_path):
    with Checkpoint(tmp_path / "job.checkpoint") as checkpoint:
        checkpoint.write_note("job", "private")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}

    assert modes == {"job.checkpoint": 0o600, "job.checkpoint-wal": 0o600}
