"""Which models and teachers a study compares."""

from typing import NamedTuple

from dataworth.study import Study
from dataworth.study.coldstart import OWN_TEACHER
from dataworth.weighting.models import BASELINES, BLEND, RANDOM

_PAPER_MODELS = ("fbsm", "lfw", "cfw_dv")
_PAPER_TEACHERS = ("rp3beta", "knn", "p3alpha", "slim", "slim_bpr")
_FEW_ITEMS = 50_000
WEIGHED = "cfw_d"


class Entry(NamedTuple):
    model: str
    teacher: str | None = None


def entries_of(study: Study) -> list[Entry]:
    """The baselines always run, and so does CFW D, with every teacher: it gives the weights."""
    settings = study.coldstart
    is_paper = settings.preset == "paper" or study.model.is_paper
    default = [OWN_TEACHER] * bool(settings.similarity) + [*_PAPER_TEACHERS * is_paper]
    teachers = settings.teachers or default or ["rp3beta"]
    models = (
        (_PAPER_MODELS if is_paper else [BLEND]) if settings.models is None else settings.models
    )
    teacher_of = {"lfw": "slim"} | dict.fromkeys(["cfw_dv", WEIGHED, BLEND], teachers[0])
    entries = [
        *(Entry(model) for model in (RANDOM, *BASELINES)),
        *(Entry(WEIGHED, teacher) for teacher in teachers),
        *(Entry(model, teacher_of.get(model)) for model in models),
    ]
    return list(dict.fromkeys(entries))


def learned_teachers(study: Study) -> list[str]:
    names = (entry.teacher for entry in entries_of(study))
    return list(dict.fromkeys(name for name in names if name and name != OWN_TEACHER))


def uses_ratings(study: Study) -> bool:
    """Only Pearson and adjusted cosine read more than the label."""
    return "knn" in learned_teachers(study) and study.interactions.rating is not None


def fold_count(study: Study, items: int) -> int:
    """One split of a small catalogue is mostly luck; a large one needs fewer."""
    return study.coldstart.folds or (5 if items <= _FEW_ITEMS else 3)
