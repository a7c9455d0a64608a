"""Answering a query from datasets and from the live sources that it needs: things, and generator-backed classes."""
