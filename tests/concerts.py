"""Studies over the synthetic concerts lake, and ways to read what they produce."""

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

QUICK = {"tuning_budget": 1, "seeds": 2, "max_epochs": 6}
GENRE = {"kind": "category", "column": "events.genre"}
REGION = {"kind": "same", "columns": ["users.region", "events.region"]}


def study_of(lake, output, dimensions, **sections):
    """`dimensions` maps a name to a list of features, or to a whole section."""
    study = {
        "name": "synthetic",
        "output": str(output),
        "interactions": {
            "source": f"{lake}/ratings",
            "user": "user_id",
            "item": "event_id",
            "rating": "rating",
            "time": "rated_at",
            "positive_at_least": 4.0,
            "positive_labels": ["Yes", "Maybe"],
            "negative_labels": ["No"],
        },
        "tables": {
            "events": {"source": f"{lake}/events", "item": "event_id"},
            "users": {"source": f"{lake}/users", "user": "user_id"},
            "follows": {"source": f"{lake}/follows", "user": "user_id", "known_at": "followed_at"},
        },
        "candidates": {"available_until": "events.date"},
        "dimensions": {
            name: {"features": one} if isinstance(one, list) else one
            for name, one in dimensions.items()
        },
    }
    for name, section in sections.items():
        study[name] = study.get(name, {}) | section if isinstance(section, dict) else section
    return study


def query(sql, **tables):
    """Through deltalake, as a consumer without Spark would."""
    builder = QueryBuilder()
    for name, path in tables.items():
        builder.register(name, DeltaTable(str(path)))
    rows = pa.table(builder.execute(sql).read_all())
    # pyarrow cannot hand pandas a list of string views.
    fields = [
        f.with_type(pa.list_(pa.string())) if pa.types.is_list(f.type) else f for f in rows.schema
    ]
    return rows.cast(pa.schema(fields)).to_pandas()


def read(output, table, run_id):
    rows = query(f"select * from t where run_id = '{run_id}'", t=f"{output}/{table}")
    return rows.drop(columns="run_id")


def sorted_rows(output, table, run_id):
    return sorted(read(output, table, run_id).to_csv(index=False).splitlines())
