"""Id dictionaries, and DataFrames to packed arrays and back."""
