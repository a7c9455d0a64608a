"""The functions that mappings of every dialect can call, each computed on whole columns."""
