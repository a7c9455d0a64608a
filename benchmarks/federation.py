"""Queries over 1,000 things that each answer in 50 ms, beside reading them in turn."""

import asyncio
import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from aiohttp import web

from benchmarks.support.harness import Bench, Cost, Growth, Row, at_least, measure, quadflow

THINGS = 1_000
PER_ROOM = 10
DELAY_SECONDS = 0.05
SPEC = """
kind: federation
things: include/things.json
gateway: {url}
neighbourhoods: {{bench: "*"}}
"""
QUERY = """SELECT ?thing ?celsius {{ ?thing wot:thingName {name} ;
    wot:providesInteractionPattern/core:hasValue/core:literalValue ?celsius }}"""
# It only reads, over one open connection, and neither maps nor queries.
IN_TURN = """
import http.client, json, sys
connection = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"))
for number in range(int(sys.argv[2])):
    connection.request("GET", f"/objects/t{number}/properties/temp")
    json.load(connection.getresponse())
"""


def run(bench: Bench) -> Iterator[Row | Growth]:
    calls: list[str] = []
    costs: dict[str, list[Cost]] = {"one room": [], "all rooms": []}
    with _gateway(calls) as url:
        for things in (THINGS, 10 * THINGS):
            registrations = json.dumps([_registration(number) for number in range(things)])
            files = {"include/specs/live.yaml": SPEC.format(url=url), "include/things.json": registrations}
            project = bench.project("federation", files)
            for asked, name, size in [("one room", '"room 7"', PER_ROOM), ("all rooms", "?name", things)]:
                costs[asked].append(bench.median(partial(_ask, project, name, calls)))
                rows = len((project / "answer.csv").read_text().splitlines()) - 1
                label, found = f"Requests and rows for {asked} of {things:,} things", f"{len(calls):,}, {rows:,}"
                yield Row(label, found, f"{size:,} each", len(calls) == rows == size)
        in_turn = measure([sys.executable, "-c", IN_TURN, url, str(THINGS)], project)
    yield Row(f"Reading {THINGS:,} things in turn", in_turn)
    yield at_least("In turn / the query", in_turn.seconds / costs["all rooms"][0].seconds, 20)
    for asked, measured in costs.items():
        yield Growth(f"A query about {asked}", THINGS, "things", *measured)


def _ask(project: Path, name: str, calls: list[str]) -> Cost:
    calls.clear()
    options = ["--federation", "live", "--as", "bench", "--format", "csv"]
    return quadflow(project, "query", QUERY.format(name=name), *options, output=project / "answer.csv")


def _registration(number: int) -> dict:
    output = {"type": "object", "field": [{"name": "value", "predicate": "core:value", "schema": {"type": "double"}}]}
    stated = {"pid": "temp", "monitors": "adapters:AmbientTemperature", "read_link": {"output": output}}
    return {"oid": f"t{number}", "name": f"room {number // PER_ROOM}", "type": "Thermometer", "properties": [stated]}


@contextmanager
def _gateway(calls: list[str]) -> Iterator[str]:
    async def answer(request: web.BaseRequest) -> web.Response:
        calls.append(request.path)
        await asyncio.sleep(DELAY_SECONDS)
        return web.json_response({"error": False, "statusCode": 200, "message": [{"value": len(calls) / 10}]})

    async def start() -> asyncio.Server:
        return await loop.create_server(web.Server(answer, access_log=None), "127.0.0.1", 0, backlog=THINGS)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
