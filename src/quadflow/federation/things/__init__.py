"""Things: their descriptions, who may see them, and reading their values."""
