"""Finding the pairs that a rule scores at or above its threshold."""
