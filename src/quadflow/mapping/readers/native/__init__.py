"""quadflow's own YAML dialect."""
