"""SPARQL over datasets."""
