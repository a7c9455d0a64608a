"""The model of a link rule, and its readers: Silk-LSL and YAML."""
