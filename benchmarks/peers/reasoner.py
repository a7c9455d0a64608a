"""OWL 2 RL by reasonable. Usage: reasoner.py ONTOLOGY DATA [OUTPUT]. Without OUTPUT, the result is not written."""

import sys
from pathlib import Path

import reasonable

ontology, data, *output = sys.argv[1:]
reasoner = reasonable.PyReasoner()
reasoner.load_file(ontology)
reasoner.load_file(data)
triples = reasoner.reason()
if output:
    with Path(output[0]).open("w") as file:
        file.writelines(f"{s.n3()} {p.n3()} {o.n3()} .\n" for s, p, o in triples)
