"""The only code that reads or writes: session, sources, results, runs and scratch."""
