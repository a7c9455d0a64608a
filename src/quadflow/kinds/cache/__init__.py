"""Graphs built from generators in steps: query, generate, ingest."""
