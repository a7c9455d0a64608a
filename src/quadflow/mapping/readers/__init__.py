"""The dialects of mappings, each read into the one model."""
