"""`dataworth init`: a starter study from the first rows of local files, without Spark."""
