"""Rules, and all that follows from them: RDFS, OWL 2 RL and recursive CONSTRUCT queries.

An ontology is compiled to patterns of the SPARQL algebra, and the SPARQL engine evaluates them. `reasoner.infer` is
the way in. `rules` and `strata` import no Polars, so that a spec can be checked without it.
"""
