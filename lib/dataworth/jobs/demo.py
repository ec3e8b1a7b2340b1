"""Generate a synthetic concerts lake and run the jobs on it."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from pyspark.sql import SparkSession

from dataworth.errors import StudyError
from dataworth.jobs.coldstart import coldstart
from dataworth.jobs.recommend import recommend
from dataworth.jobs.value import value
from dataworth.lake.runs import Result
from dataworth.progress import stage
from dataworth.synthetic.concerts import World
from dataworth.synthetic.lake import NOTE, write_lake


def demo(spark: SparkSession, folder: Path, interactions: int) -> Iterator[Result]:
    study, marker = folder / "demo.toml", folder / "SYNTHETIC.txt"
    if folder.exists() and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
        raise StudyError(
            f"{folder} holds other things, which the demo might replace. Use --folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(f"{NOTE}. The next `dataworth demo` replaces it.\n")
    study.write_text(files("dataworth.synthetic").joinpath("demo.toml").read_text())
    with stage("Generating a synthetic concerts lake"):
        write_lake(spark, f"file:{folder.resolve()}/lake", World(interactions))
    for job in (value, coldstart, recommend):
        yield job(spark, study)
