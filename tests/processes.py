"""Child processes for the system tests: started in groups of their own, watched, and killed."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[1]
SPARK_HOME = Path(pyspark.__file__).parent
FAST_JVM = "-XX:TieredStopAtLevel=1"
SMALL_DATA = {
    "spark.driver.memory": "2g",
    "spark.driver.defaultJavaOptions": FAST_JVM,
    "spark.executor.memory": "1g",
    "spark.executor.cores": "1",
    "spark.executor.defaultJavaOptions": FAST_JVM,
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.codegen.wholeStage": "false",
    "spark.ui.enabled": "false",
}
SMALL_DATA_FLAGS = [f"--conf={key}={value}" for key, value in SMALL_DATA.items()]
_PATIENCE_SECONDS = 1200


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def java_children(pid):
    return [child.pid for child in psutil.Process(pid).children() if child.name() == "java"]


def mapped_by_python_workers(pid):
    """The files that the Python processes below an executor have in memory."""
    paths = []
    for child in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):  # Hadoop's shell commands come and go.
            if "python" in child.name():
                paths += [mapping.path for mapping in child.memory_maps()]
    return "\n".join(paths) + "\n"


class Process:
    def __init__(self, command, folder, **variables):
        self._log = Path(tempfile.mkstemp(".log", dir=folder)[1])
        # The shared session's own settings must not reach a Spark that the test starts.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYSPARK_")}
        variables = {"SPARK_HOME": SPARK_HOME, "SPARK_LOCAL_IP": "127.0.0.1"} | variables
        with self._log.open("w") as log:
            self._child = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env={k: str(v) for k, v in (inherited | variables).items() if v is not None},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait_until(self, condition):
        def met():
            has_ended = self._child.poll() is not None
            found = condition()
            assert found or not has_ended, self.output[-6000:]
            return found

        return wait_for(met)

    def wait_for_line(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.output))

    def finish(self):
        try:
            assert self._child.wait(_PATIENCE_SECONDS) == 0, self.output[-6000:]
        finally:
            self.kill()
        return self.output

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()


@dataclass
class Cluster:
    url: str
    archive: Path
    driver_python: Path
    workers: list[Process]

    def submit(self, folder, job, *arguments):
        return Process(
            [ROOT / "deploy/submit.sh", job, *arguments],
            folder,
            SPARK_MASTER=self.url,
            SPARK_OPTIONS=" ".join(SMALL_DATA_FLAGS),
            DATAWORTH_ENVIRONMENT=self.archive,
            DATAWORTH_PYTHON=self.driver_python,
        )


def submit_locally(folder, job, *arguments):
    """spark-submit on local[1]."""
    settings = "--master", "local[1]", "--properties-file", ROOT / "conf/spark-defaults.conf"
    command = [
        SPARK_HOME / "bin/spark-submit",
        *settings,
        *SMALL_DATA_FLAGS,
        ROOT / f"jobs/{job}.py",
    ]
    return Process([*command, *arguments], folder, PYSPARK_PYTHON=sys.executable)
