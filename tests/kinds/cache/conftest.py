import time

import pytest

from support.caches import DOUBLE, SIZE, Service


@pytest.fixture
def service(http, no_backoff):
    return Service(http)


@pytest.fixture
def cache(project, service):
    def write(ids=("a", "bb"), first=None, second=None, **keys):
        steps = [
            {
                "name": "measure",
                "generator": {"url": f"{service.url}/size", **(first or {})},
                "ingest": {"transformations": [SIZE]},
            },
            {
                "name": "double",
                "query": "SELECT ?thing ?size { ?thing ex:size ?size }",
                "generator": {"url": f"{service.url}/double", **(second or {})},
                "ingest": {"transformations": [DOUBLE]},
            },
        ]
        project.spec(
            "data",
            **{"kind": "cache", "bootstrap": {"values": {"id": list(ids)}}, "steps": steps, "max_age": "1h"} | keys,
        )

    write()
    return write


@pytest.fixture
def clock(monkeypatch):
    """Moves the time of day forward."""
    now, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: now() + ahead[0])
    return lambda seconds: ahead.__setitem__(0, ahead[0] + seconds)
