"""`dataworth value` on the demo's study, from the command line, beside a LightFM script."""

import argparse
import sys

import pandas as pd

from benchmarks.lakes import concerts_lake, latest
from benchmarks.watching import DATAWORTH, show, watch
from dataworth.synthetic.concerts import World


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interactions", type=int, default=1_050_000)
    with concerts_lake(World(parser.parse_args().interactions, seed=1)) as study:
        ours = watch(*DATAWORTH, "value", study)
        print(ours.stages, latest(study, "runs")["summary"][0], flush=True)
        peer = watch(sys.executable, "-m", "benchmarks.lightfm_study", study.parent)
        theirs = pd.read_json(study.parent / "lightfm.json")
        scores = latest(study, "model_scores")[["model", "auc"]]
    show("Test AUC", scores.merge(theirs, on="model", suffixes=(" of dataworth", " of LightFM")))
    times = {"dataworth": ours.seconds, "LightFM": peer.seconds}
    show("Seconds", [times | {"ratio": peer.seconds / ours.seconds}])


if __name__ == "__main__":
    main()
