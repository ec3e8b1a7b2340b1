"""What a command and all the processes under it use. Linux only."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

ROOT = Path(__file__).parents[1]
DATAWORTH = sys.executable, "-m", "dataworth"


@dataclass(frozen=True)
class Usage:
    """`peak_gb` has "all", the command's own "driver" process, its "jvm" and its "workers"."""

    seconds: float
    core_seconds: float
    peak_gb: Counter
    output: str

    @property
    def stages(self):
        """Seconds by the name of a job's stage."""
        return {a: float(b) for a, b in re.findall(r"dataworth: (.*): done in (.*) s", self.output)}


def watch(*command, folder=ROOT, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    peaks, core_seconds, started = Counter(), {}, time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        driver = psutil.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=log
        )
        ended = None
        while ended is None:
            memory, spent = _sample(driver)
            # Kept by process, since Spark ends workers without collecting their time.
            peaks, core_seconds = peaks | memory, core_seconds | spent
            with suppress(psutil.TimeoutExpired):
                ended = driver.wait(0.5)
        seconds = time.monotonic() - started
        log.seek(0)
        output = log.read()
    if ended:
        print(output[-5000:], file=sys.stderr)
        raise subprocess.CalledProcessError(ended, command)
    return Usage(seconds, sum(core_seconds.values()), peaks, output)


def _sample(driver):
    """Resident memory, which counts shared libraries once for each process, and CPU time."""
    memory, spent = Counter(), {}
    for process in (driver, *driver.children(recursive=True)):
        with suppress(psutil.Error):  # Processes end while they are read.
            # A child that the JVM has only just forked still shows the JVM's memory.
            if process.name() == "java" and process.ppid() == driver.pid:
                role = "jvm"
            elif process == driver or "python" in process.name():
                role = "driver" if process == driver else "workers"
            else:
                continue
            memory.update(dict.fromkeys((role, "all"), process.memory_info().rss / 1e9))
            spent[process] = sum(process.cpu_times()[:2])
    return memory, spent


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).round(4).to_string(index=False)}", flush=True)
