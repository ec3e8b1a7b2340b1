"""The study file as typed, validated objects."""

from dataworth.study.loading import StudyLike, load_study
from dataworth.study.study import Study

__all__ = ["Study", "StudyLike", "load_study"]
