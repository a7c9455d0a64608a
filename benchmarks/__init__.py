"""Benchmarks beside peers. Each module here has a `run(bench)` that yields the rows of the report."""
