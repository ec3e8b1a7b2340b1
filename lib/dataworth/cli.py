"""The `dataworth` command. Spark and numba load only once a valid study needs them."""

import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dataworth
from dataworth.errors import StudyError, redact

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from dataworth.study import Study

app = typer.Typer(
    help="What each source of side data is worth to your recommender, and which to buy.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's TOML file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, such as seed=1. Repeatable."),
]
RunId = Annotated[str | None, typer.Option(metavar="ID", help="Names the run; safe to retry.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a finished run of this id.")]

JOBS = {
    "value": "Train the models, then price each dimension.",
    "price": "Price a run's stored predictions, or your own, without training.",
    "coldstart": "Learn feature weights, compare cold-start models, and store the best.",
    "recommend": "Serve new items with a stored cold-start model.",
}


def _start(study_file: Path, overrides: list[str] | None) -> tuple["SparkSession", "Study"]:
    study = dataworth.load_study(study_file, overrides or ())
    return _session(), study


def _session() -> "SparkSession":
    from dataworth.lake.session import get_session
    from dataworth.progress import log_to_stderr

    log_to_stderr()
    return get_session()


def _job_command(job: str) -> Callable[..., None]:
    def command(
        study: StudyFile,
        overrides: Overrides = None,
        run_id: RunId = None,
        overwrite: Overwrite = False,
    ) -> None:
        started = _start(study, overrides)
        from dataworth.terminal import show_result

        show_result(getattr(dataworth, job)(*started, run_id, overwrite))

    return command


@app.command()
def demo(
    folder: Annotated[Path, typer.Option(help="Where the lake and results go.")] = Path("demo"),
    interactions: Annotated[int, typer.Option(min=2000, help="About how many.")] = 60_000,
) -> None:
    """Generate a synthetic concerts lake and run the jobs on it."""
    spark = _session()
    from dataworth.jobs.demo import demo
    from dataworth.terminal import show_result

    for result in demo(spark, folder, interactions):
        show_result(result)


@app.command()
def init(
    interactions: Annotated[Path, typer.Argument(help="Who rated or used what.")],
    tables: Annotated[
        list[Path] | None, typer.Argument(help="Side data on users or items.")
    ] = None,
    study: Annotated[Path, typer.Option(help="The file to write.")] = Path("study.toml"),
    user: Annotated[
        str | None, typer.Option(help="The user column, if the guess is wrong.")
    ] = None,
    item: Annotated[str | None, typer.Option(help="The item column, likewise.")] = None,
    separator: Annotated[str | None, typer.Option(help="If none of , ; | and tab.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of all text files, if not UTF-8.")] = None,
) -> None:
    """Write a starter study from local CSV, Parquet or Delta tables."""
    from dataworth.starter.writing import write_starter

    given = {"separator": separator, "encoding": encoding}
    options = {key: value for key, value in given.items() if value}
    print(write_starter(study, interactions, tables or [], {"user": user, "item": item}, options))


@app.command()
def check(study: StudyFile, overrides: Overrides = None) -> None:
    """Validate a study against its tables; print coverage and the planned work."""
    started = _start(study, overrides)
    from dataworth.terminal import show_check

    show_check(dataworth.check(*started))


for _job, _summary in JOBS.items():
    app.command(_job, help=_summary)(_job_command(_job))


@app.command()
def report(
    study: StudyFile,
    overrides: Overrides = None,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="Default: the latest.")] = None,
) -> None:
    """Write a finished run's HTML report again."""
    started = _start(study, overrides)
    from dataworth.terminal import show_locations

    show_locations(dataworth.report(*started, run_id))


@app.command()
def prune(
    study: StudyFile,
    keep: Annotated[int, typer.Option(min=1, help="How many runs of each job stay.")],
    overrides: Overrides = None,
) -> None:
    """Delete a study's old runs from the result tables."""
    started = _start(study, overrides)
    deleted = dataworth.prune(*started, keep)
    print("\n".join([f"Deleted {len(deleted)} runs", *deleted]))


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 when done, 2 for a bad study or input, and 1 for anything else."""
    try:
        app(arguments, prog_name="dataworth")
    except StudyError as error:
        print("\n".join(f"error: {problem}" for problem in error.problems), file=sys.stderr)
        sys.exit(2)
    except Exception:
        print(redact(traceback.format_exc()), file=sys.stderr)
        sys.exit(1)
