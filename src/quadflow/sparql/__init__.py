"""SPARQL 1.1 Query, answered from the columns of datasets.

`parser.parse` turns text into the plain data of `algebra`; neither imports Polars. `engine.answers` evaluates that
over any source of quad frames, and `results` writes the answer in the standard formats.
"""
