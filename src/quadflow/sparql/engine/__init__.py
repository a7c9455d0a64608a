"""Evaluating the algebra on frames of quads. `answers` is the way in.

Each operator is computed whole before the next, so that the engine can choose scans and joins from what it has
really found, and can see that a join will not fit before it makes it.
"""
