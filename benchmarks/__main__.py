"""Every speed benchmark, or those named, one after another and each in a process of its own."""

import subprocess
import sys

SPEED = (
    "sgd_kernel",
    "one_model",
    "similarity",
    "similarity_spark",
    "interfaces",
    "whole_job",
    "scale",
)

if unknown := set(sys.argv[1:]) - set(SPEED):
    sys.exit(f"No benchmark {', '.join(unknown)}; there are {', '.join(SPEED)}.")
for name in sys.argv[1:] or SPEED:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
