"""`[model]`, `[evaluation]` and `[economics]`: how dimensions are measured and priced."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from dataworth.study.base import ColumnReference, Count, Location, Money, Section, Share, Text

Task = Literal["classification", "ranking", "top_n", "rating"]
Payoff = Money | ColumnReference
PAYOFFS = (
    "true_positive_benefit",
    "true_negative_benefit",
    "false_positive_cost",
    "false_negative_cost",
)

PAPER_DEFAULTS: dict[str, dict[str, Any]] = {
    "model": {"factors": 128, "learning_rate": 0.015, "l2": 0.004, "tuning_budget": 1},
    "evaluation": {"split": "random", "threshold": 0.5},
}


class ModelSettings(Section):
    preset: Literal["paper"] | None = None
    shards: Annotated[int, Field(ge=1, le=4096)] | None = None
    factors: Annotated[int, Field(ge=1, le=256)] = 16
    learning_rate: Annotated[float, Field(gt=0)] = 0.3
    l2: Annotated[float, Field(ge=0)] = 0.02
    max_epochs: Count = 100
    tuning_budget: Annotated[int, Field(ge=1, le=64)] = 8
    seeds: Annotated[int, Field(ge=2, le=100)] = 3

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"


class Evaluation(Section):
    split: Literal["random", "latest", "date"] | None = None
    test_from: Text | None = None
    negatives: Literal["uniform", "popularity"] = "uniform"
    threshold: float | None = None
    tasks: list[Task] = ["classification", "ranking", "top_n"]
    decide_by: Literal["classification", "top_n", "rating"] = "classification"
    n: Annotated[int, Field(ge=1, le=1000)] = 10
    top_n_users: Count | None = None
    max_examples: Annotated[int, Field(ge=1000, le=20_000_000)] = 1_000_000
    from_run: Text | None = None
    predictions: Location | None = None
    top_items: Location | None = None

    @property
    def all_tasks(self) -> set[Task]:
        return {"classification", self.decide_by, *self.tasks}


class Economics(Section):
    true_positive_benefit: Payoff = 0.0
    true_negative_benefit: Payoff = 0.0
    false_positive_cost: Payoff = 100.0
    false_negative_cost: Payoff = 100.0
    error_cost: Money = 1.0
    base_rate: Share | None = None
    volume: Annotated[float, Field(gt=0)] | None = None
    budget: Money | None = None
    currency: Text = "USD"

    @property
    def payoffs(self) -> dict[str, float | str]:
        return {name: getattr(self, name) for name in PAYOFFS}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.volume is not None and self.base_rate is None:
            raise ValueError(
                "`volume` needs `base_rate`, the share of real decisions that are positive"
            )
        if not any(self.payoffs.values()):
            raise ValueError("all four payoffs are 0, so no decision is worth anything")
        return self
