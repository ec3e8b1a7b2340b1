"""The Spark session: the platform's as it is, or an embedded local one."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from pyspark.sql import SparkSession

from dataworth.errors import StudyError

DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
# The thresholds keep Java's slow compiler for loops over rows, and off Spark's planning code.
_JVM_FLAGS = (
    "-XX:+UseParallelGC -XX:ReservedCodeCacheSize=256m -XX:Tier4InvocationThreshold=100000 "
    "-XX:Tier4MinInvocationThreshold=12000 -XX:Tier4CompileThreshold=300000"
)


def delta_package() -> str:
    """The Maven coordinate of the Delta build for the installed pyspark."""
    delta = version("delta-spark")
    spark_line = "" if delta.startswith("4.0.") else "_" + version("pyspark").rsplit(".", 1)[0]
    return f"io.delta:delta-spark{spark_line}_2.13:{delta}"


def get_session() -> SparkSession:
    """The running or submitted session if there is one; otherwise start a local one."""
    if SparkSession.getActiveSession() or "PYSPARK_GATEWAY_PORT" in os.environ:
        return SparkSession.builder.getOrCreate()
    return local_session()


def local_session(settings: Mapping[str, str] | None = None) -> SparkSession:
    _require_java()
    cores = os.cpu_count() or 1
    memory_mb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20
    log_settings = Path(__file__).with_name("log4j2.properties").as_uri()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    defaults = DELTA_SETTINGS | {
        "spark.master": "local[*]",
        "spark.app.name": "dataworth",
        "spark.jars.packages": delta_package(),
        # The rest of the machine is for the Python workers, which do the heavy work.
        "spark.driver.memory": f"{max(1024, memory_mb // 5)}m",
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={log_settings} {_JVM_FLAGS}",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(2 * cores),
        # Or Spark sorts every result by its partition, the run id, which is a constant.
        "spark.sql.maxConcurrentOutputFileWriters": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.executorEnv.NUMBA_CACHE_DIR": kernel_cache(),
        # Or glibc returns each large array to the system, and workers spend time faulting.
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
        "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    }
    # PySpark logs a JSON copy of each SQL error that it also raises.
    for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(logger).disabled = True
    with _launcher_output_on_failure_only():
        return SparkSession.builder.config(map={**defaults, **(settings or {})}).getOrCreate()


def require_delta(spark: SparkSession) -> None:
    on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
    if not on_databricks and "Delta" not in (spark.conf.get("spark.sql.extensions", "") or ""):
        flags = " ".join(f"--conf {key}={value}" for key, value in DELTA_SETTINGS.items())
        raise StudyError(
            "This Spark session has no Delta Lake. Start it with Delta's jars (--packages) and "
            + flags
        )


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    # Older Javas do not know this flag.
    probe = java and subprocess.run([java, "--version"], capture_output=True, text=True)
    words = probe.stdout.replace(".", " ").replace("-", " ").split() if probe else []
    if next((int(word) for word in words if word.isdigit()), 0) < 17:
        raise StudyError("Spark needs Java 17 or newer: install it, or point JAVA_HOME at it.")


def kernel_cache() -> str:
    """One folder per state of the source, as numba does not notice a changed helper."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"numba" in source or b"@inlined" in source or b"@kernel" in source:
            digest.update(source)
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return str(root / "dataworth" / digest.hexdigest()[:16])


@contextmanager
def _launcher_output_on_failure_only() -> Iterator[None]:
    """The JVM inherits these descriptors, and prints pages about resolving jars."""
    sys.stdout.flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with tempfile.TemporaryFile() as captured:
        try:
            for descriptor in originals:
                os.dup2(captured.fileno(), descriptor)
            yield
        except Exception as error:
            captured.seek(0)
            output = captured.read().decode(errors="replace")[-3000:]
            raise RuntimeError(f"Spark did not start. Its last output:\n{output}") from error
        finally:
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)
