"""What SPARQL's operators and functions mean.

`values`, `temporal` and `operators` define them on single values, exactly and for any size. `kernels` computes the
common cases on whole columns, and `calls` gives whatever rows a kernel leaves to the definition, once for each distinct
value. The functions of `strings` and `geometry` exist only on columns.
"""
