"""RDF terms, files and sorted output."""
