"""SADL, the controlled English in which SemTK's ontologies are written, as the triples that its OWL would hold."""
