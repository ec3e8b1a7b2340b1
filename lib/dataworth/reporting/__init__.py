"""A finished run's result tables as one self-contained HTML page. Nothing here needs Spark.

It is not called `report`, because importing it would then hide the job `dataworth.report`.
"""
