"""DeepLynx's exports of type mappings, and its shape hash."""
