"""Run `coldstart` on some studies in one Spark session, and print their scores as Markdown.

python benchmarks/coldstart_quality.py conf/coldstart/*.toml [--set KEY=VALUE]
"""

import argparse

import pandas as pd

import dataworth
from dataworth.lake.coldstart_tables import COLDSTART_SCORES
from dataworth.lake.session import get_session
from dataworth.progress import log_to_stderr
from dataworth.ranking.metrics import METRICS


def print_scores(name: str, scores: pd.DataFrame) -> None:
    baseline = scores["ndcg"][scores["baseline"]].item()
    headers = ["model", "teacher", *METRICS, "ratio", "NDCG gain (95%)", ""]
    print(f"\n{name}\n\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for row in scores.itertuples():
        cells = [
            row.model,
            row.teacher or "",
            *(f"{getattr(row, metric):.4f}" for metric in METRICS),
            f"{row.ndcg / baseline:.3f}",
            "baseline"
            if row.baseline
            else f"{row.ndcg_gain_low:+.4f} to {row.ndcg_gain_high:+.4f}",
            "chosen" * row.chosen,
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    studies = [dataworth.load_study(path, arguments.overrides) for path in arguments.studies]
    log_to_stderr()
    spark = get_session()
    for study in studies:
        result = dataworth.coldstart(spark, study)
        scores = result.results.read_small(COLDSTART_SCORES, result.run_id)
        print_scores(study.name, scores.query("k == 10"))


if __name__ == "__main__":
    main()
