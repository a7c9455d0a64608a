import gc
import os
import threading

import pytest

from quadflow.core import redaction
from quadflow.remote import retries
from support import servers
from support.projects import Project
from support.semtk import serving_generators
from support.virtuoso import serving_virtuoso

_SHARING_SERVERS = ("tests/kinds/publish/", "tests/web/")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: the file takes a minute or so, and is started before the others")
    config.option.loadscopereorder = False  # pytest-xdist would start with the files that have the most tests.


@pytest.hookimpl(tryfirst=True)  # pytest-xdist reads the groups in the same hook.
def pytest_collection_modifyitems(items):
    """A worker gets whole files, or a folder that shares its servers. With the slow first, they finish together."""
    groups = {item: item.nodeid.partition("::")[0] for item in items}
    for item, file in groups.items():
        groups[item] = next((folder for folder in _SHARING_SERVERS if file.startswith(folder)), file)
        item.add_marker(pytest.mark.xdist_group(groups[item]))
    items.sort(key=lambda item: not (item.get_closest_marker("slow") or groups[item] in _SHARING_SERVERS))
    gc.freeze()  # Or each full collection would walk all tests and all that they import.


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings():
    for name in [name for name in os.environ if name.startswith(("QUADFLOW_", "AIRFLOW", "AWS_"))]:
        del os.environ[name]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # In each process that imports NumPy, idle threads would spin at first.


@pytest.fixture(autouse=True)
def _no_secrets_of_other_tests():
    redaction.forget_all()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def oxigraph(tmp_path_factory):
    """The address of a real Oxigraph server."""
    with servers.oxigraph(tmp_path_factory.mktemp("oxigraph")) as url:
        yield url


@pytest.fixture(scope="session")
def virtuoso(tmp_path_factory):
    """The address of a real Virtuoso."""
    with serving_virtuoso(tmp_path_factory.mktemp("virtuoso")) as url:
        yield url


@pytest.fixture(scope="module")
def sample_generators():
    """The address of the real generator server, with the samples."""
    with serving_generators() as url:
        yield url


@pytest.fixture(scope="session")
def _s3_server():
    with servers.s3() as url:
        yield url


@pytest.fixture
def s3(_s3_server):
    """A new bucket on a local S3 server."""
    return servers.Bucket.create(_s3_server)


@pytest.fixture
def http():
    """A local HTTP server. Give it handlers in `routes`."""
    with servers.Stub() as stub:
        yield stub


@pytest.fixture
def stall():
    """A route that answers only once the test is over."""
    over = threading.Event()
    yield lambda _: over.wait(60) and ""
    over.set()


@pytest.fixture
def no_backoff(monkeypatch):
    """A failed call is repeated at once."""
    monkeypatch.setattr(retries, "BACKOFF_SECONDS", 0)
