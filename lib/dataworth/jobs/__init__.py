"""Each job as a short list of stages."""
