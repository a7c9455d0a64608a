"""Loading and validating spec files, and the plans that they compile to."""
