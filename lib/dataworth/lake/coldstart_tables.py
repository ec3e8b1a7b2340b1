"""The result tables of `coldstart` and `recommend`."""

from dataworth.lake.schema import ResultTable

_MODEL = ("model", "string", "random, a content baseline (cbf...), a paper's model, or blend.")
_TEACHER = ("teacher", "string", "The similarity that the model learned from; null if none.")
_METRICS = {
    "precision": "Hits over k.",
    "recall": "Hits over the user's cold positives.",
    "mrr": "1 over the rank of the first hit, or 0.",
    "map": "The sum of the precisions at each hit, over min(k, cold positives).",
    "ndcg": "DCG with binary gains and log2 discounts, over that of a perfect list.",
}

COLDSTART_SCORES = ResultTable(
    "coldstart_scores",
    "model, teacher and k: the mean over folds, on test items and users who like one",
    (
        _MODEL,
        _TEACHER,
        ("k", "int", "The length of the lists."),
        *((name, "double", comment) for name, comment in _METRICS.items()),
        ("chosen", "boolean", "The stored model: the best by validation_ndcg."),
        ("validation_ndcg", "double", "NDCG@10 on the validation items, whatever k is."),
        ("baseline", "boolean", "The content baseline with the best NDCG@10 on test items."),
        *(
            (f"{name}_gain{end}", "double", comment)
            for name in _METRICS
            for end, comment in (
                ("", f"{name} minus that of the baseline."),
                ("_low", "The lower end of its paired 95% interval."),
                ("_high", "The upper end of its paired 95% interval."),
            )
        ),
    ),
)
COLDSTART_FITS = ResultTable(
    "coldstart_fits",
    "model, teacher and fold",
    (
        _MODEL,
        _TEACHER,
        ("fold", "int", "From 0. The stored model has the settings of fold 0."),
        ("settings", "string", "JSON: the model's settings, as tuned on the validation items."),
        ("teacher_settings", "string", "JSON: the teacher's, as tuned on warm interactions."),
        ("validation_ndcg", "double", "NDCG@10 on the validation items."),
        ("ndcg", "double", "NDCG@10 on the test items."),
        ("users", "long", "The sampled users who like a test item."),
    ),
)
FEATURE_WEIGHTS = ResultTable(
    "feature_weights",
    "item feature that passed the filter",
    (
        ("dimension", "string", "The dimension that it belongs to."),
        ("feature", "string", "table.column = value, or table.column ~ knot for a number."),
        ("weight", "double", "CFW's D: what sharing it adds to a similarity. Mean over folds."),
        ("lift", "double", "weight over the feature's squared IDF: about 1 for a typical one."),
        ("served_weight", "double", "Its weight in the stored model, refitted on all items."),
        ("items", "long", "The items with interactions that have it."),
    ),
)
COLDSTART_MODELS = ResultTable(
    "coldstart_models",
    "piece of the stored model",
    (
        ("name", "string", "Which part of the model: JSON, or a NumPy .npy array."),
        ("piece", "long", "The offset of these bytes in the part."),
        ("data", "binary", "The bytes."),
    ),
)
ITEM_NEIGHBORS = ResultTable(
    "item_neighbors",
    "new item and item with interactions that resembles it",
    (
        ("item", "string", "The new item's id, as text."),
        ("neighbor", "string", "The id of an item that the model was trained on."),
        (
            "similarity",
            "double",
            "How much liking the neighbour alone raises the new item's score.",
        ),
        ("rank", "int", "1 is the nearest."),
    ),
)
RECOMMENDATIONS = ResultTable(
    "recommendations",
    "user and new item in their list",
    (
        ("user", "string", "The user's id, as text."),
        ("item", "string", "The new item's id, as text."),
        ("score", "double", "Higher is better. Only comparable within one user's list."),
        ("rank", "int", "1 is the best."),
        ("fallback", "string", "no_history, no_features, or null if both had what they need."),
    ),
)

COLDSTART_TABLES = (
    COLDSTART_SCORES,
    COLDSTART_FITS,
    FEATURE_WEIGHTS,
    COLDSTART_MODELS,
    ITEM_NEIGHBORS,
    RECOMMENDATIONS,
)
