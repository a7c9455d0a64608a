"""The generators of a cache with two steps, and what it must then hold."""

import json

from quadflow.semtk import envelopes, protocol

OWN = "urn:quadflow:cache:data"
SIZE = {"node": "ex:{id}", "properties": {"ex:size": {"field": "size", "type": "xsd:integer"}}}
DOUBLE = {"node": "{thing}", "properties": {"ex:double": "double"}}


class Service:
    """`/s/size` measures each id, and `/s/double` doubles each size. `fault` may answer instead."""

    def __init__(self, http):
        self.url, self.calls, self.fault = f"{http.url}/s", [], lambda name, rows: None
        http.routes["/s/size"] = self._route("size", lambda row: {"id": row["id"], "size": len(row["id"])})
        http.routes["/s/double"] = self._route("double", lambda row: {**row, "double": 2 * int(row["size"])})
        self._columns = {"size": ["id", "size"], "double": ["thing", "double"]}

    def sent(self, name="size"):
        """The first cells of the rows sent since the last look."""
        found = sorted(next(iter(row.values())) for called, rows in self.calls if called == name for row in rows)
        self.calls = [call for call in self.calls if call[0] != name]
        return found

    def _route(self, name, answer):
        def route(request):
            rows = protocol.read_request(json.loads(request.body))[1].to_dicts()
            self.calls.append((name, rows))
            names = self._columns[name]
            cells = [[str(answer(row)[column]) for column in names] for row in rows]
            return self.fault(name, rows) or envelopes.table_success(names, cells)

        return route


def expected(ids, graph=OWN):
    sizes = {f'<{thing}> <size> "{len(thing)}"^^<integer> <{graph}>' for thing in ids}
    return sizes | {f'<{thing}> <double> "{2 * len(thing)}" <{graph}>' for thing in ids}
