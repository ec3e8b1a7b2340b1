"""The package as users get it, away from the checkout."""

import sys

import pytest

from concerts import query
from processes import FAST_JVM, ROOT, Process

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    Process([sys.executable, "-m", "venv", "environment"], folder).finish()
    return folder / "environment/bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_when_installed(origin, environment, tmp_path):
    def run(*command):
        # Without SPARK_HOME the installed pyspark uses its own.
        return Process(command, tmp_path, SPARK_HOME=None, JAVA_TOOL_OPTIONS=FAST_JVM).finish()

    package = f"git+file://{ROOT}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(environment / "pip", "uninstall", "--yes", "dataworth")
    run(
        environment / "pip",
        "install",
        "--no-compile",
        "--constraint",
        ROOT / "constraints.txt",
        package,
    )
    assert str(ROOT) not in run(environment / "python", "-c", "import dataworth; print(dataworth)")
    printed = run(environment / "dataworth", "demo", "--interactions", "8000")
    assert "synthetic" in printed and "Decisions" in printed and "Exception" not in printed
    jobs = query("select job from t", t=tmp_path / "demo/out/runs")["job"]
    assert sorted(jobs) == ["coldstart", "recommend", "value"]
    assert len(list(tmp_path.glob("demo/out/reports/*.html"))) == 3
