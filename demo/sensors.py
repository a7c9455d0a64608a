"""Simulated weather sensors at the highest airports. No reading here is a measurement."""

import csv
import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quadflow.airflow.launcher import LocalAirflow

CONNECTION = "simulated_sensors"
LOWEST_FEET = 6_000
QUESTION = "How cold is it at the airports within 400 km of La Paz? (The sensors are simulated.)"
QUERY = """
SELECT ?airport ?km ?simulated_celsius {
  ?sensor a ex:SimulatedSensor ; ex:airport ?there ;
    td:hasPropertyAffordance/core:hasValue/key:celsius ?simulated_celsius .
  ?there rdfs:label ?airport .
  [ a ex:Distance ; ex:from [ ex:iata "LPB" ] ; ex:to ?there ; ex:kilometres ?km ]
  FILTER (?km < 400)
} ORDER BY ?km
"""


def high_airports(folder: Path) -> dict[str, dict[str, str]]:
    with (folder / "airports.csv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return {row["icao"]: row for row in rows if row["iata"] and float(row["elevation"]) >= LOWEST_FEET}


def description(airport: dict[str, str]) -> dict:
    """A W3C Thing Description."""
    members = {"celsius": {"type": "number"}, "time": {"type": "string"}, "simulated": {"type": "boolean"}}
    return {
        "@context": ["https://www.w3.org/2022/wot/td/v1.1", {"ex": "http://example.org/"}],
        "@type": "ex:SimulatedSensor",
        "id": f"http://example.org/sensor/{airport['icao']}",
        "title": f"Simulated weather sensor at {airport['name']}",
        "ex:airport": {"@id": f"ex:airport/{airport['icao']}"},
        "security": "none",
        "securityDefinitions": {"none": {"scheme": "nosec"}},
        "properties": {"weather": {"type": "object", "properties": members, "forms": [{"href": airport["icao"]}]}},
    }


def reading(airport: dict[str, str]) -> dict:
    """Colder with height and latitude, and warmest in the afternoon."""
    hour = time.time() / 3600 + float(airport["lon"]) / 15
    mean = 32 - abs(float(airport["lat"])) / 4 - float(airport["elevation"]) / 650
    celsius = mean + 6 * math.cos((hour - 15) * math.pi / 12)
    return {"celsius": round(celsius, 1), "time": datetime.now(UTC).isoformat(timespec="seconds"), "simulated": True}


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """The sensors' address, on loopback."""
    airports = high_airports(folder)

    class Sensor(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not (airport := airports.get(self.path[1:])):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reading(airport)).encode())
            return None

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Sensor) as server:
        server.socket.listen(len(airports))  # A query may ask all of them at once.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def connected(airflow: "LocalAirflow", folder: Path) -> Iterator[None]:
    """The sensors, with their address saved as a connection."""
    with serving(folder) as url:
        airflow.api("DELETE", f"connections/{CONNECTION}")
        airflow.api("POST", "connections", {"connection_id": CONNECTION, "conn_type": "http", "host": url})
        yield
