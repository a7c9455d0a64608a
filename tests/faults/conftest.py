import os
import random

import pytest

from support.relay import Relay
from support.runs import IS_FULL
from support.scenarios import ENGINES, SCENARIOS


@pytest.fixture(params=SCENARIOS | ENGINES if IS_FULL else SCENARIOS)
def kind(request):
    return request.param


@pytest.fixture
def relays(http, oxigraph):
    with Relay(http.url) as to_http, Relay(oxigraph) as to_store:
        yield to_http, to_store


@pytest.fixture
def scenario(kind, project, http, oxigraph, relays):
    return (SCENARIOS | ENGINES)[kind](project, http, oxigraph, relays)


@pytest.fixture
def chance(request):
    """The same for a test each time, unless FAULT_SEED changes."""
    return random.Random(request.node.name + os.environ.get("FAULT_SEED", ""))
