"""Benchmarks beside peers. Each module here has a `run(bench)` that returns rows for the report."""
