"""A project's own tests, in `include/tests/`: a spec runs on small inputs, in storage that is thrown away."""
