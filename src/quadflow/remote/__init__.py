"""Clients for HTTP services and triple stores."""
