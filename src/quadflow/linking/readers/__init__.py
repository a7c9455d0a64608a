"""Reading link specs into the model: Silk-LSL, Silk Workbench projects and YAML."""
