"""From ratings, which may mix numbers and labels, to positives and negatives."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from dataworth.lake.failures import refuse
from dataworth.lake.table import Table
from dataworth.study.tables import Interactions, folded


def label_and_rating(table: Table, spec: Interactions) -> tuple[Column, Column]:
    """The label (null without a rating) and the numeric rating (null for a label)."""
    if spec.rating is None:
        return F.lit(True), F.lit(None).cast("double")
    text = table.text(spec.rating)
    number = table.number_or_null(spec.rating)
    label = F.when(F.lower(text).isin(folded(spec.positive_labels)), True).when(
        F.lower(text).isin(folded(spec.negative_labels)), False
    )
    if spec.positive_at_least is not None:
        # A float32 4.1 is below the double 4.1, but its text is not.
        label = label.when(number.isNotNull(), number >= spec.positive_at_least)
    unknown = refuse(
        f"interactions.{spec.rating} holds the unknown rating '",
        text,
        "'. Add it to `positive_labels`, `negative_labels` or `null_values`"
        + ("." if spec.positive_at_least is not None else ", or set `positive_at_least`."),
    )
    return label.when(text.isNotNull(), unknown), number
