"""The whole study, and the rules that span its sections."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, model_validator

from dataworth.study.base import INTERACTIONS, Location, Section, Text, split_reference
from dataworth.study.coldstart import ColdStart, Recommend
from dataworth.study.dimensions import Dimension, Distance, Feature, Friends, Same
from dataworth.study.tables import Candidates, Interactions, SideTable, Source, folded
from dataworth.study.valuation import PAPER_DEFAULTS, Economics, Evaluation, ModelSettings

ALL = "all"
PLACEBO_PREFIX = "placebo:"
MAX_DIMENSIONS = 30
MAX_FEATURES = 200


class Study(Section):
    name: Text
    output: Location = Field(default="out", validate_default=True)
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    interactions: Interactions
    tables: dict[str, SideTable] = {}
    candidates: Candidates = Candidates()
    dimensions: dict[str, Dimension] = Field(min_length=1, max_length=MAX_DIMENSIONS)
    economics: Economics = Economics()
    model: ModelSettings = ModelSettings()
    evaluation: Evaluation = Evaluation()
    coldstart: ColdStart = ColdStart()
    recommend: Recommend = Recommend()

    @model_validator(mode="before")
    @classmethod
    def _fill_in_preset(cls, raw: Any) -> Any:
        model = raw.get("model") if isinstance(raw, dict) else None
        if not isinstance(model, dict) or model.get("preset") != "paper":
            return raw
        return raw | {
            section: defaults | raw.get(section, {})
            for section, defaults in PAPER_DEFAULTS.items()
            if isinstance(raw.get(section, {}), dict)
        }

    @property
    def priced(self) -> list[str]:
        """The dimensions on offer, in the study's order."""
        return [name for name, dimension in self.dimensions.items() if not dimension.owned]

    @property
    def features(self) -> list[tuple[str, Feature]]:
        """Every feature with its dimension's name."""
        return [(name, one) for name, part in self.dimensions.items() for one in part.features]

    @property
    def split(self) -> str:
        if self.evaluation.split:
            return self.evaluation.split
        # Only one date for everybody says which dated facts about an item were known in time.
        dated_items = any(t.known_at and t.level == "item" for t in self.tables.values())
        if self.evaluation.test_from or dated_items:
            return "date"
        return "latest" if self.interactions.time else "random"

    def source(self, name: str) -> Source:
        return self.interactions if name == INTERACTIONS else self.tables[name]

    def problems(self) -> list[str]:
        """Everything wrong between sections that are each valid alone."""
        return [
            *self._name_problems(),
            *self._reference_problems(),
            *self._time_problems(),
            *self._money_problems(),
        ]

    def _name_problems(self) -> Iterator[str]:
        names = [INTERACTIONS, *folded(list(self.tables))]
        for name in self.tables:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or names.count(name.lower()) > 1:
                yield (
                    f"tables.{name}: a table's name is unique, is not {INTERACTIONS!r}, and has "
                    "only letters, digits and underscores"
                )
        for name in self.dimensions:
            if name.strip() in ("", ALL) or "+" in name or name.startswith(PLACEBO_PREFIX):
                yield (
                    f"dimensions.{name}: rename it; result tables reserve {ALL!r}, '+' and "
                    f"{PLACEBO_PREFIX!r}"
                )
        if len(self.features) > MAX_FEATURES:
            yield f"dimensions: {len(self.features)} features is past the limit of {MAX_FEATURES}"

    def _references(self) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        """(where in the study, column, the keys that its table may have)."""
        anywhere = ("user", "item", "pair", INTERACTIONS)
        for name, feature in self.features:
            allowed: tuple[str, ...] = anywhere
            if isinstance(feature, Friends):
                allowed = ("user",)
            elif isinstance(feature, Same | Distance):
                allowed = ("user", "item", INTERACTIONS)
            for reference in feature.references:
                yield f"dimensions.{name}", reference, allowed
        for key, reference in self.candidates.model_dump(exclude_none=True).items():
            yield f"candidates.{key}", reference, ("item", INTERACTIONS)
        for key, payoff in self.economics.payoffs.items():
            if isinstance(payoff, str):
                yield f"economics.{key}", payoff, anywhere

    def _reference_problems(self) -> Iterator[str]:
        rating = folded([self.interactions.rating or ""])
        for where, reference, allowed in self._references():
            table, column = split_reference(reference)
            if table == INTERACTIONS:
                if folded([column]) == rating:
                    yield f"{where}: {reference} is the rating itself, which gives the label away"
                elif INTERACTIONS not in allowed:
                    yield f"{where}: {reference} must come from a table keyed by user"
            elif table not in self.tables:
                yield (
                    f"{where}: {reference} names no table; add [tables.{table}] or use one of "
                    f"{[INTERACTIONS, *self.tables]}"
                )
            elif self.tables[table].level not in allowed:
                keys = " or ".join(f"`{key}`" for key in allowed if key in ("user", "item"))
                alone = "" if "pair" in allowed else ", and no other key"
                yield f"{where}: to use {reference}, give [tables.{table}] {keys}{alone}"

    def _time_problems(self) -> Iterator[str]:
        if self.evaluation.test_from and self.split != "date":
            yield f'evaluation.test_from needs `split = "date"`, not {self.split!r}'
        if self.interactions.time:
            return
        needs_time = {
            "evaluation.split": self.evaluation.split in ("latest", "date"),
            "evaluation.test_from": self.evaluation.test_from,
            "candidates.available_from": self.candidates.available_from,
            "candidates.available_until": self.candidates.available_until,
        } | {f"tables.{name}.known_at": table.known_at for name, table in self.tables.items()}
        for where, used in needs_time.items():
            if used:
                yield f"{where} needs `time` under [interactions]"

    def _money_problems(self) -> Iterator[str]:
        economics, evaluation = self.economics, self.evaluation
        for name, dimension in self.dimensions.items():
            if dimension.cost and economics.volume is None:
                yield (
                    f"dimensions.{name}.cost needs `volume` under [economics]: the number of "
                    "decisions in the period that the cost covers"
                )
            if dimension.full_coverage and evaluation.decide_by == "top_n":
                yield (
                    f"dimensions.{name}.full_coverage: a top-N list mixes covered and other "
                    'items, so a sample cannot be scaled up; use `decide_by = "classification"`'
                )
        if "rating" in evaluation.all_tasks and self.interactions.positive_at_least is None:
            yield "evaluation: the rating task needs numeric ratings, and `positive_at_least`"
