"""Asking datasets: from a command, from Python, and at the endpoint. The language itself is in `sparql`."""
