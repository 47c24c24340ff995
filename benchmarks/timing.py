"""The clock of the benchmarks that run local models."""

import time

import torch

from uqlm_like.local import runtime

_IS_ONE_CORE = runtime.pick_device(None).type == "cpu" and torch.get_num_threads() == 1
# On one thread, CPU time is what the wall clock would show on a machine with no other work.
clock = time.process_time if _IS_ONE_CORE else time.perf_counter
CLOCK_NAME = "CPU time" if _IS_ONE_CORE else "wall-clock time"


def seconds_of(action, *arguments):
    start = clock()
    action(*arguments)
    return clock() - start
