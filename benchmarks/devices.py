"""The tests and benchmarks of the local models, on this machine's GPU.

    PYTHONPATH=. python benchmarks/devices.py DATA

Without a GPU it stops, unless `--allow-cpu` is given. The exit status is 0 if every step passed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from chat_answers import figures, read_half
from recordings import print_table
from timing import CLOCK_NAME, clock

from uqlm_like import BlackBoxUQ
from uqlm_like.local import loading, runtime

HERE = Path(__file__).parent
# These take the default device, and compare it with plain transformers in float32 on the CPU.
TESTS = ("test_nli.py", "test_local_chat.py", "test_screening.py")
SETS = ("smollm2_triviaqa", "chat_nq")
STEPS = ("tests", "precision", "local_model", "sharing")
MOST_SHARE_CROSSING = 0.02


def scored(evidence, device, dtype):
    """The default confidences, and the seconds that they took."""
    with (
        mock.patch.dict(os.environ, UQLM_LIKE_DTYPE=dtype),
        mock.patch.dict(loading._loaded, clear=True),
    ):
        uq = BlackBoxUQ(device=device)
        uq.warm_up()
        start = clock()
        result = uq.rescore_sync(evidence, show_progress_bars=False)
        return np.array([row.confidence for row in result]), clock() - start


def precision(data, rows, device):
    """Whether the device, in its default precision, decides as the CPU does in float32."""
    dtype = str(runtime.pick_dtype(None, device, on_cuda=torch.float16)).removeprefix("torch.")
    halves = [read_half(data, name, tuning=False) for name in SETS]
    evidence = [row for own, _ in halves for row in own[:rows]]
    right = np.concatenate([own[:rows] for _, own in halves])
    exact, exact_seconds = scored(evidence, "cpu", "float32")
    found, seconds = scored(evidence, device.type, dtype)
    crossed = ((found >= 0.5) != (exact >= 0.5)) | (np.isnan(found) != np.isnan(exact))
    changes = [f"{np.nanmean(abs(found - exact)):.4f}", f"{crossed.sum()} of {len(right)}"]
    print_table(
        ["device", f"{CLOCK_NAME} a row", "AUROC", "mean change", "rows that crossed 0.5"],
        [
            [
                "cpu, float32",
                f"{exact_seconds / len(right):.3f} s",
                figures(exact, right)[0],
                "",
                "",
            ],
            [
                f"{device}, {dtype}",
                f"{seconds / len(right):.3f} s",
                figures(found, right)[0],
                *changes,
            ],
        ],
    )
    return crossed.mean() <= MOST_SHARE_CROSSING


def passes(*arguments):
    return subprocess.run([sys.executable, *arguments]).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--allow-cpu", action="store_true")
    parser.add_argument("--only", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--rows", type=int, default=200, help="of each set")
    arguments = parser.parse_args()
    device = runtime.pick_device(None)
    if device.type == "cpu" and not arguments.allow_cpu:
        sys.exit(f"torch {torch.__version__} finds no GPU. To use the CPU, pass --allow-cpu.")
    name = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    print(f"{name}, torch {torch.__version__}", flush=True)

    def run(step):
        if step == "tests":
            return passes("-m", "pytest", "-q", *(HERE.parent / "tests" / file for file in TESTS))
        if step == "precision":
            return precision(arguments.data, arguments.rows, device)
        return passes(HERE / f"{step}.py", arguments.data)

    failed = [step for step in arguments.only if not run(step)]
    sys.exit(f"These steps failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
