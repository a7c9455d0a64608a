"""Entities and the values of their paths, from datasets, files and endpoints."""
