"""`rule: auto`: a model of what makes two entities the same, learned from the sides themselves and from verdicts."""
