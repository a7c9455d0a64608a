"""Tables and nested documents, read as batches of records."""
