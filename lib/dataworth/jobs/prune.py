"""Delete a study's old runs, and what abandoned attempts left behind."""

import json
import time
from collections import Counter

from pyspark.sql import SparkSession

from dataworth.errors import StudyError
from dataworth.lake.results import TABLES, Results
from dataworth.lake.runs import ATTEMPT
from dataworth.lake.schema import RUNS
from dataworth.lake.scratch import Scratch, read_note, scratch_root
from dataworth.lake.session import require_delta
from dataworth.study import StudyLike, load_study

ABANDONED_AFTER_DAYS = 7


def prune(spark: SparkSession, study: StudyLike, keep: int) -> list[str]:
    """Keep the latest `keep` runs of each job, and any run that a kept one rests on.

    Returns the ids deleted.
    """
    study = load_study(study)
    require_delta(spark)
    if keep < 1:
        raise StudyError(f"--keep {keep}: keep at least the latest run of each job.")
    results, seen = Results(spark, study.output), Counter[str]()
    finished, old = results.finished_runs(), set()
    for run in finished:
        seen[run.job] += run.study == study.name
        if run.study == study.name and seen[run.job] > keep:
            old.add(run.run_id)
    old -= {run.source_run_id for run in finished if run.run_id not in old}
    old -= {study.evaluation.from_run, study.recommend.from_run}
    abandoned = _abandoned(results)
    doomed = sorted(old | abandoned - {run.run_id for run in finished})
    # If this is cut short, the notes let a later prune find the rows.
    for run_id in old:
        Scratch(spark, results.folder, run_id).write_note(ATTEMPT, json.dumps({"run_id": run_id}))
    # `runs` goes first, so that no reader sees half a run.
    for table in (RUNS, *(table for table in TABLES.values() if table != RUNS)):
        results.delete(table, *doomed)
    for run_id in doomed:
        results.files.delete(results.report_path(run_id))
    for run_id in {*doomed, *abandoned}:
        Scratch(spark, results.folder, run_id).clear()
    return doomed


def _abandoned(results: Results) -> set[str]:
    """Attempts whose scratch folder nobody has written to for a week."""
    found, files = set(), results.files
    for folder in files.children(scratch_root(results.folder)):
        latest = max((entry.modified for entry in files.children(folder.path)), default=0)
        if latest < time.time() - ABANDONED_AFTER_DAYS * 86400:
            if note := read_note(files, f"{folder.path}/{ATTEMPT}"):
                found.add(json.loads(note)["run_id"])
            else:
                files.delete(folder.path)
    return found
