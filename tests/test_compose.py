"""docker-compose.yaml and what it runs. tests/cluster/ starts its services."""

import os
import shutil
import subprocess

import pytest

from support import compose
from support.needs import REPOSITORY, need

SECRETS = compose.new_secrets()


@pytest.fixture(scope="module")
def services():
    return compose.services(SECRETS)


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    assert compose.new_secrets()[name] != SECRETS[name]
    done = compose.config(SECRETS | {name: ""})
    assert done.returncode
    assert "make .env" in done.stderr


def test_only_airflow_has_a_port_and_that_on_loopback(services):
    ((port,),) = [service["ports"] for service in services.values() if "ports" in service]
    assert "127.0.0.1" in str(port)
    assert services["api-server"]["ports"] == [port]


def test_whatever_keeps_running_has_a_health_check_and_a_volume(services):
    lasting = {name: service for name, service in services.items() if service.get("restart") == "unless-stopped"}
    assert services.keys() - lasting.keys() == {"bucket", "migrate"}
    assert all(service["healthcheck"]["test"] and service["volumes"] for service in lasting.values())


def prepare_bucket(url):
    need(shutil.which("curl"), "curl")
    keys = {"PATH": os.environ["PATH"], "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
    return subprocess.run([REPOSITORY / "deploy/prepare-bucket", url], env=keys, capture_output=True, text=True)


def test_the_s3_server_of_the_tests_honours_if_none_match(s3):
    done = prepare_bucket(s3.uri.replace("s3:/", s3.connection["extra"]["endpoint_url"]))
    assert done.returncode == 0, done.stderr
    assert s3.storage.files() == []


def test_a_server_that_overwrites_is_refused(http):
    class Agreeable(dict):
        def get(self, *_):
            return lambda request: ""

    http.routes = Agreeable()
    done = prepare_bucket(f"{http.url}/bucket")
    assert done.returncode == 1
    assert "ignores If-None-Match" in done.stderr
