"""The models' trials as result tables."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd

from dataworth.launch.contests import Standings, Trial, validation_ndcg
from dataworth.launch.plan import WEIGHED, Entry
from dataworth.launch.staging import Stage
from dataworth.launch.teaching import Faculty
from dataworth.ranking.metrics import METRICS
from dataworth.valuation.intervals import estimate
from dataworth.weighting.models import BASELINES
from dataworth.weighting.protocol import TUNING_K

_HEADLINE = "ndcg", TUNING_K


def _samples(trials: list[Trial], key: tuple[str, int]) -> np.ndarray:
    return np.stack([trial.metrics[key] for trial in trials])


def scores_table(standings: Standings, chosen: Entry) -> pd.DataFrame:
    """The baseline to beat is picked on the test items, which can only favour it."""
    baseline = max(map(Entry, BASELINES), key=lambda e: _samples(standings[e], _HEADLINE).mean())
    rows = []
    for entry, trials in standings.items():
        for k in sorted({k for _, k in trials[0].metrics}):
            row = entry._asdict() | {
                "k": k,
                "chosen": entry == chosen,
                "baseline": entry == baseline,
                "validation_ndcg": validation_ndcg(trials),
            }
            for metric in METRICS:
                own, rival = (_samples(standings[one], (metric, k)) for one in (entry, baseline))
                row |= {metric: own.mean()} | estimate(own - rival).columns(f"{metric}_gain")
            rows.append(row)
    return pd.DataFrame(rows)


def fits_table(standings: Standings, faculty: Faculty) -> pd.DataFrame:
    rows = []
    for entry, trials in standings.items():
        for fold, trial in enumerate(trials):
            teacher = faculty.settings[fold].get(entry.teacher or "")
            measured = {
                "fold": fold,
                "settings": json.dumps(trial.tuning.described()),
                "teacher_settings": json.dumps(asdict(teacher)) if teacher else None,
                "validation_ndcg": trial.validation,
                "ndcg": trial.metrics[_HEADLINE].mean(),
                "users": trial.users,
            }
            rows.append(entry._asdict() | measured)
    return pd.DataFrame(rows)


def weights_table(standings: Standings, staged: Stage, served: np.ndarray) -> pd.DataFrame:
    """The weights are those of CFW D with the teacher that did best on the validation items."""
    of_cfw = [trials for entry, trials in standings.items() if entry.model == WEIGHED]
    trials = max(of_cfw, key=validation_ndcg)
    weight, lift = np.mean([one.weights for one in trials if one.weights is not None], axis=0)
    return pd.DataFrame(
        {
            "dimension": staged.encoder.dimensions,
            "feature": staged.encoder.names,
            "weight": weight,
            "lift": lift,
            "served_weight": served,
            "items": staged.feature_items,
        }
    )
