"""Fair timing on a noisy machine: contenders take turns, and only this thread's CPU time counts."""

from time import thread_time

import numpy as np


def interleaved(calls, rounds=60):
    """Median seconds for each of `calls`, a dict of functions that are given the round's number."""
    spans_s = {name: [] for name in calls}
    for turn in range(rounds):
        for name, call in calls.items():
            call(2 * turn)  # each is timed with its own weights in the cache
            before_s = thread_time()
            call(2 * turn + 1)
            spans_s[name].append(thread_time() - before_s)
    return {name: float(np.median(each)) for name, each in spans_s.items()}


def cycling(function, inputs):
    return lambda turn: function(inputs[turn % len(inputs)])
