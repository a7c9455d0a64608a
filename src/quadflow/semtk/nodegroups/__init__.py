"""SemTK's nodegroups: a graph pattern that is both a query and a mapping."""
