"""The identity that an `aws` connection chooses is the one that S3 sees."""

import re

import pytest

from quadflow.errors import QuadflowError
from support.servers import Stub, certificate, forwarding

ROLE = "arn:aws:iam::123456789012:role/writer"


@pytest.fixture(autouse=True)
def _worker_identity(monkeypatch, tmp_path):
    (tmp_path / "keys").write_text("[lake]\naws_access_key_id = PROFILE\naws_secret_access_key = planted-by-profile\n")
    variables = {
        "AWS_ACCESS_KEY_ID": "WORKER",
        "AWS_SECRET_ACCESS_KEY": "planted-by-worker",
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "keys"),
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def keys_used(project, s3, front, **extra):
    """Build a dataset through a server that stands before S3, and give the key ids that signed for the bucket."""
    front.routes = forwarding(s3.connection["extra"]["endpoint_url"])
    s3.connection = {"conn_type": "aws", "extra": {"endpoint_url": front.url, "region_name": "us-east-1", **extra}}
    project.store_on(s3)
    project.write("a.ttl", "<urn:a> <urn:b> <urn:c> .")
    project.spec("data", kind="map", sources=["a.ttl"])
    assert len(project.build()) == 1
    assert any("_delta_log" in request.path for request in front.requests)
    signatures = [request.headers["Authorization"] for request in front.requests if request.path != "/"]
    return {re.search(r"Credential=(\w+)", signature)[1] for signature in signatures}


def test_a_role_is_assumed_once(project, s3, http):
    (key,) = keys_used(project, s3, http, role_arn=ROLE, assume_role_kwargs={"ExternalId": "ours"})
    (asked,) = [request.body for request in http.requests if request.path == "/"]
    assert key.startswith("ASIA") and b"role%2Fwriter" in asked and b"ExternalId=ours" in asked


@pytest.mark.parametrize(
    ("extra", "key"),
    [({"profile_name": "lake"}, "PROFILE"), ({"aws_access_key_id": "EXTRA", "aws_secret_access_key": "x"}, "EXTRA")],
)
def test_keys_come_from_a_profile_or_the_extra(project, s3, http, extra, key):
    assert keys_used(project, s3, http, **extra) == {key}


def test_verification_can_be_turned_off(project, s3, tmp_path):
    with Stub(certificate(tmp_path)) as front:
        assert keys_used(project, s3, front, verify=False) == {"WORKER"}


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"profile_name": "misspelt"}, "extra profile_name: .*misspelt"),
        ({"verify": "/etc/ca.pem"}, "extra verify: .*SSL_CERT_FILE"),
        ({"role_arn": ROLE, "assume_role_method": "assume_role_with_saml"}, "extra assume_role_method"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_request(project, s3, http, extra, message):
    with pytest.raises(QuadflowError, match=message):
        keys_used(project, s3, http, **extra)
    assert not http.requests
