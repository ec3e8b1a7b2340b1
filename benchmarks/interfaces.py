"""Small work: the demo beside a bare Spark script, then the commands and Python calls."""

import sys
import tempfile
import time
from pathlib import Path

import dataworth
from benchmarks.watching import DATAWORTH, show, watch
from dataworth.lake.session import DELTA_SETTINGS, delta_package, local_session

BARE = f"""
from pyspark.sql import SparkSession
settings = {DELTA_SETTINGS | {"spark.jars.packages": delta_package(), "spark.ui.enabled": "false"}}
spark = SparkSession.builder.config(map=settings).getOrCreate()
spark.range(10).write.format("delta").mode("append").save("bare")
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        study = Path(folder, "demo/demo.toml")
        commands = {
            "bare script": (sys.executable, "-c", BARE),
            "demo": (*DATAWORTH, "demo"),
            **{job: (*DATAWORTH, job, study) for job in ("check", "price", "report")},
        }
        seconds = {
            name: watch(*command, folder=folder, SPARK_LOCAL_IP="127.0.0.1").seconds
            for name, command in commands.items()
        }
        bare = seconds["bare script"]
        rows = [{"command": name, "seconds": s, "ratio": s / bare} for name, s in seconds.items()]
        show("Commands", rows)
        spark, rows = local_session(), []
        dataworth.check(spark, study)  # A caller's session is warm.
        for job in ("check", "value", "price", "coldstart", "recommend", "report"):
            started = time.monotonic()
            getattr(dataworth, job)(spark, study)
            rows.append({"call": job, "seconds": time.monotonic() - started})
        show("Python calls", rows)


if __name__ == "__main__":
    main()
