"""`kind: map` turns records and RDF files into a dataset."""
