"""The feature-based factorization model: its kernels, and training them on Spark."""
