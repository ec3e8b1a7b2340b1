"""Labels, splits, candidates and negatives."""
