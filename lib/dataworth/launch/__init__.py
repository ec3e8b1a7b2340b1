"""Cold start on Spark: comparing models, storing the best, and serving new items with it."""
