"""Evaluating the mapping model on batches of records, a column at a time."""
