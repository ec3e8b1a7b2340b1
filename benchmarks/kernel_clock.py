"""Spark's Python daemon, with a clock on the SGD and scoring kernels of its workers.

Each call's CPU time becomes a line of the file that KERNEL_CLOCK names.
"""

import os
import time
from pathlib import Path

from pyspark.daemon import manager

from dataworth.factorization import kernel


def clocked(function):
    def call(*arguments):
        # A first call compiles or loads the kernel, which is no time inside it.
        was_ready, started = bool(function.signatures), time.process_time()
        result = function(*arguments)
        with Path(os.environ["KERNEL_CLOCK"]).open("a") as clock:
            print((time.process_time() - started) * was_ready, file=clock)
        return result

    return call


if __name__ == "__main__":
    for name in ("train_epoch", "predict", "predict_catalogue"):
        setattr(kernel, name, clocked(getattr(kernel, name)))
    manager()
