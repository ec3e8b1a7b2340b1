"""Top-k, masking, ties and ranking metrics, over arrays."""
