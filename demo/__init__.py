"""The demo: the world's airports, cities and countries."""
