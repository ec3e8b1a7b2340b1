"""The result tables of `value` and `price`."""

from dataworth.lake.schema import ResultTable

_MODEL = ("model", "string", "random, baseline, baseline+a+b, or baseline+placebo:a.")
_SEED = ("seed", "int", "Which repeat of the training this is.")
_USER = ("user", "string", "The user's id, as text.")
_ITEM = ("item", "string", "The item's id, as text.")
_DIMENSION = ("dimension", "string", "The dimension's name; `all` is every priced one together.")


def _estimate(name: str, comment: str) -> tuple[tuple[str, str, str], ...]:
    return (
        (name, "double", comment),
        (f"{name}_low", "double", "The lower end of its 95% interval."),
        (f"{name}_high", "double", "The upper end of its 95% interval."),
    )


EXAMPLES = ResultTable(
    "examples",
    "labelled pair, in its context",
    (
        ("example_id", "long", "Unique within the run."),
        _USER,
        _ITEM,
        ("label", "int", "1 for a positive, 0 for a negative."),
        ("sampled", "boolean", "True for an unrated item drawn as a negative."),
        ("split", "string", "train, validation, test, or unscored (held out, past max_examples)."),
        ("rating", "double", "The numeric rating, if the row has one."),
        ("time", "timestamp", "When it happened; a sampled negative has its partner's time."),
        ("context", "string", "JSON: the context values; a sampled negative has its partner's."),
        ("covered", "long", "Bit b is set if the dimension with `coverage.bit` b has data for it."),
    ),
)
PREDICTIONS = ResultTable(
    "predictions",
    "validation or test example, model and seed",
    (
        ("example_id", "long", "The row of `examples`."),
        _MODEL,
        _SEED,
        ("score", "float", "The predicted probability of a positive."),
        ("predicted_rating", "float", "Only when the rating task was run."),
    ),
)
TOP_ITEMS = ResultTable(
    "top_items",
    "slot in the top-N list of a sampled user, for each model, seed and split",
    (
        _MODEL,
        _SEED,
        ("split", "string", "validation or test."),
        _USER,
        _ITEM,
        ("rank", "int", "1 is the best."),
    ),
)
FITS = ResultTable(
    "fits",
    "model trained, in tuning or for its predictions",
    (
        ("model", "string", "As in `model_scores`; `pilot` is the search for the common start."),
        _SEED,
        ("target", "string", "label or rating."),
        ("tuning", "boolean", "True for a trial of settings."),
        ("learning_rate", "double", "The starting rate."),
        ("l2", "double", "The L2 penalty per visit to a row."),
        ("prior", "double", "The L2 penalty per row, however often it is visited."),
        ("side_factors", "string", "JSON: each dimension's factor on both penalties."),
        ("epochs", "int", "Epochs run."),
        ("converged", "boolean", "False if `max_epochs` stopped it."),
        ("validation_loss", "double", "Mean log loss, or squared error of standardised ratings."),
    ),
)
MODEL_SCORES = ResultTable(
    "model_scores",
    "model: the mean over seeds, on test examples",
    (
        _MODEL,
        ("tp", "double", "True positives."),
        ("fp", "double", "False positives."),
        ("tn", "double", "True negatives."),
        ("fn", "double", "False negatives."),
        ("accuracy", "double", "(tp + tn) over all test examples, unweighted."),
        ("recall", "double", "tp / (tp + fn)."),
        ("specificity", "double", "tn / (tn + fp), unweighted."),
        ("auc", "double", "Area under the ROC curve, unweighted."),
        ("expected_value", "double", "Benefits minus costs per decision, at the base rate."),
        ("share_recommended", "double", "The share of decisions that recommend, at the base rate."),
        ("precision_at_n", "double", "The share of top-N slots that hold a test positive."),
        ("mae", "double", "Mean absolute error of ratings."),
    ),
)
DIMENSION_VALUES = ResultTable(
    "dimension_values",
    "dimension, task and method",
    (
        _DIMENSION,
        ("task", "string", "classification, ranking, top_n, rating or cold_start."),
        ("method", "string", "add_one, drop_one, shapley or placebo."),
        *_estimate("value", "Money per decision."),
    ),
)
PORTFOLIOS = ResultTable(
    "portfolios",
    "set of dimensions that has a model",
    (
        ("dimensions", "array<string>", "The set; empty for buying nothing."),
        ("cost", "double", "The sum of their costs."),
        *_estimate("net", "Value over the volume minus cost, on test data."),
        ("validation_net", "double", "The same on validation data, where the set is picked."),
        ("within_budget", "boolean", "Whether the cost fits `economics.budget`."),
        ("chosen", "boolean", "The set against which each dimension is judged."),
    ),
)
DECISIONS = ResultTable(
    "decisions",
    "priced dimension",
    (
        _DIMENSION,
        ("verdict", "string", "buy, skip or unclear."),
        ("reason", "string", "Why, in plain words."),
        *_estimate("break_even", "The most that it is worth paying, beside the chosen set."),
        ("cost", "double", "Its cost; 0 if the study gives none."),
        ("roi", "double", "(break_even - cost) / cost; null without a cost."),
        ("task", "string", "The task that decided."),
        ("volume", "double", "The decisions that the money is for; 1 if the study gives none."),
        ("currency", "string", "As in the study."),
    ),
)
SENSITIVITY = ResultTable(
    "sensitivity",
    "dimension and changed assumption",
    (
        _DIMENSION,
        ("scenario", "string", "base_rate, cost_ratio or rated_only."),
        ("setting", "double", "The base rate, or the factor on the stakes of a negative."),
        *_estimate("value", "The add_one classification value, with thresholds picked afresh."),
        ("share_recommended", "double", "The share of decisions in which its model recommends."),
    ),
)
COVERAGE = ResultTable(
    "coverage",
    "priced dimension",
    (
        _DIMENSION,
        ("bit", "int", "Its bit in `examples.covered`."),
        ("share", "double", "The share of test decisions for which it has data."),
        *_estimate("covered_value", "The add_one classification value on those decisions."),
        ("full_coverage", "double", "The share that the full set is taken to cover."),
        *_estimate("full_value", "covered_value times full_coverage: an estimate."),
    ),
)

VALUATION_TABLES = (
    EXAMPLES,
    PREDICTIONS,
    TOP_ITEMS,
    FITS,
    MODEL_SCORES,
    DIMENSION_VALUES,
    PORTFOLIOS,
    DECISIONS,
    SENSITIVITY,
    COVERAGE,
)
