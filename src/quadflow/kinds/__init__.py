"""The kinds of spec, each a folder that declares a `Kind`. `runtime/registry.py` lists them."""
