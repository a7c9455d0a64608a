"""The mapping model, its engine, and the readers of each dialect."""
