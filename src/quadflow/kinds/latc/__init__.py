"""The LATC runtime."""
