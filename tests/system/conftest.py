"""A real standalone cluster on 127.0.0.1, a packed environment, and runs to compare with."""

import json
import subprocess
import sys
import tarfile
import urllib.request

import pytest
import tomli_w

import dataworth
from concerts import GENRE, QUICK, REGION, study_of
from dataworth import load_study
from processes import FAST_JVM, ROOT, SPARK_HOME, Cluster, Process, free_port, wait_for


@pytest.fixture(scope="session")
def study_file(lake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    sections = {
        "model": QUICK | {"shards": 3},
        "evaluation": {"top_n_users": 50},
        "coldstart": {"folds": 1},
        "recommend": {"items": f"{lake}/new_events"},
    }
    study = study_of(lake, folder / "local", {"genre": [GENRE], "region": [REGION]}, **sections)
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    return folder / "study.toml"


@pytest.fixture(scope="session")
def local_output(spark, study_file):
    """Where local[2] ran each job, with the job's name as the run id."""
    for job in ("value", "coldstart", "recommend"):
        getattr(dataworth, job)(spark, study_file, job)
    return load_study(study_file).output


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    archive = folder / "environment.tar.gz"
    subprocess.run(
        ["env", f"PYTHON={sys.executable}", ROOT / "deploy/pack-environment.sh", archive],
        check=True,
    )
    with tarfile.open(archive) as packed:
        packed.extractall(folder / "driver", filter="fully_trusted")
    port, page = free_port(), free_port()
    url = f"spark://127.0.0.1:{port}"

    def daemon(name, *arguments):
        role = f"org.apache.spark.deploy.{name.lower()}.{name}"
        options = f"{FAST_JVM} -Dspark.master.rest.enabled=false"
        command = [SPARK_HOME / "bin/spark-class", role, "--host", "127.0.0.1", *arguments]
        return Process(command, folder, SPARK_DAEMON_JAVA_OPTS=options, SPARK_LOG_DIR=folder)

    def alive_workers():
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{page}/json/") as answer:
                return json.load(answer)["aliveworkers"]
        except OSError:
            return 0

    daemons = [daemon("Master", "--port", port, "--webui-port", page)]
    try:
        daemons[0].wait_for_line("I have been elected leader")
        for number in range(2):
            size = "--cores", 1, "--memory", "4g", "--webui-port", free_port()
            daemons.append(daemon("Worker", *size, "--work-dir", folder / f"work-{number}", url))
        wait_for(lambda: alive_workers() == 2)
        yield Cluster(url, archive, folder / "driver/bin/python", daemons[1:])
    finally:
        for one in daemons:
            one.kill()
