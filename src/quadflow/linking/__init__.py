"""Finding links between entities: the rule model, its readers, sources and engine, and verdicts."""
