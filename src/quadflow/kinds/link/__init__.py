"""`kind: link` finds links between entities, and `kind: latc` runs such specs for a LATC console."""
