"""Loads N-Triples into an embedded engine, and answers queries.

Usage: embedded.py ENGINE DATA.nt ROUNDS [QUERY.rq...]. Prints, as JSON, each query's rows and its best time.
The engine `quadflow` loads nothing, and asks the project in the current folder.
"""

import json
import sys
import time
from pathlib import Path

engine, data, rounds, *files = sys.argv[1:]
if engine == "oxigraph":
    import pyoxigraph

    store = pyoxigraph.Store()
    store.bulk_load(path=data, lenient=True)

    def ask(text: str) -> int:
        return store.query(text).serialize(format=pyoxigraph.RdfFormat.N_TRIPLES).count(b"\n")

elif engine == "maplib":
    import maplib

    model = maplib.Model()
    model.read(data, format="ntriples", parallel=True, checked=False)

    def ask(text: str) -> int:
        return len(model.query(text))

else:
    import quadflow

    project = quadflow.Project()

    def ask(text: str) -> int:
        return len(project.query(text, "shop"))


results = {}
for _ in range(int(rounds)):
    for file in map(Path, files):
        start = time.perf_counter()
        rows = ask(file.read_text())
        seconds = time.perf_counter() - start
        results[file.name] = {"rows": rows, "seconds": min(seconds, results.get(file.name, {}).get("seconds", seconds))}
print(json.dumps(results))
