"""Spec files, the plans that they compile to, and the running of a plan's steps."""
