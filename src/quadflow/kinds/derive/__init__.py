"""Making a dataset from other datasets."""
