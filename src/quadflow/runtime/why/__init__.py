"""Working out where a statement comes from. Each kind explains its own step, through `Kind.explainer`."""
