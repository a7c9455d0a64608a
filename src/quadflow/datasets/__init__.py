"""Datasets: versioned Delta Lake tables of quads."""
