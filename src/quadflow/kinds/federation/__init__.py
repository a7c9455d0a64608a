"""Queries over sources that are called only when a query needs them."""
