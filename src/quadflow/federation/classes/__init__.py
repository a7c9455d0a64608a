"""Classes whose members a generator makes for each query."""
