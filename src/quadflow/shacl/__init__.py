"""SHACL Core and SHACL-SPARQL, checked on the columns of datasets.

`reader.read_shapes` turns files into the model of `shapes`, or refuses them. `validator.validate` applies that to
datasets, a whole set of focus nodes at a time, and gives a `report.ValidationReport`. What a value, a comparison, a
pattern or a path means is the SPARQL engine's business.
"""
