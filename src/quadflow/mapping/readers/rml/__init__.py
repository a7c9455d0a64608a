"""RML, R2RML and YARRRML. `turtle.py` and `yarrrml.py` read them as triples maps; `rules.py` compiles those."""
