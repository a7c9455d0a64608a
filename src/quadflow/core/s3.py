"""What an Airflow connection of type `aws` says about reaching S3, in the terms of obstore and Delta Lake.

A setting that chooses an identity is honoured or refused. Passing over it would act as the worker instead.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from obstore.store import S3Store

from quadflow.core.connections import Connection
from quadflow.core.redaction import remember
from quadflow.errors import QuadflowError, TransientError, UsageError

# botocore renews keys 15 minutes before they expire, and obstore asks again 5 minutes before the time it is told.
_KEYS_LAST = timedelta(minutes=10)


@dataclass(frozen=True, repr=False)
class S3Access:
    """Without keys, a profile or a role, the clients use the environment's or the machine's identity."""

    conn_id: str = ""
    key_id: str | None = None
    secret_key: str | None = None
    session_token: str | None = None
    region: str | None = None
    endpoint: str | None = None
    sts_endpoint: str | None = None
    profile: str | None = None
    role: str | None = None
    role_arguments: str = "{}"  # As JSON, so that an access can be a cache's key.
    verifies: bool = True
    is_unsigned: bool = False

    @classmethod
    def of(cls, connection: Connection | None) -> "S3Access":
        if connection is None:
            return cls()
        extra = {key: value for key, value in connection.extra.items() if value not in (None, "")}
        _refuse_unsupported(connection.conn_id, extra)
        services, keys = extra.get("service_config", {}), extra.get("session_kwargs", {}) | extra
        endpoint = services.get("s3", {}).get("endpoint_url", extra.get("endpoint_url"))
        # MinIO and its like serve STS at the same address, and their keys must not be shown to Amazon.
        is_amazon = not endpoint or ".amazonaws.com" in (urlsplit(endpoint).hostname or "")
        return cls(
            connection.conn_id,
            key_id=connection.login or keys.get("aws_access_key_id"),
            secret_key=connection.password or keys.get("aws_secret_access_key"),
            session_token=keys.get("aws_session_token"),
            region=extra.get("region_name"),
            endpoint=endpoint,
            sts_endpoint=services.get("sts", {}).get("endpoint_url", None if is_amazon else endpoint),
            profile=keys.get("profile_name"),
            role=extra.get("role_arn"),
            role_arguments=json.dumps(extra.get("assume_role_kwargs", {})),
            verifies=str(extra.get("verify")).lower() != "false",
            is_unsigned=extra.get("config_kwargs", {}).get("signature_version") == "unsigned",
        )

    def store(self, uri: str) -> S3Store:
        """A client that renews temporary keys by itself."""
        options: dict[str, Any] = {"config": self._place()}
        if self.profile or self.role:
            self._renewed_keys()  # An error from inside obstore would lose its type.
            options["credential_provider"] = self._renewed_keys
        else:
            options["config"] |= self._keys()
        return S3Store.from_url(
            uri,
            client_options={
                "allow_http": True,  # It matters only if the endpoint's address says http.
                "allow_invalid_certificates": not self.verifies,
                "timeout": timedelta(minutes=10),
                "user_agent": "quadflow",
            },
            retry_config={"max_retries": 4, "retry_timeout": timedelta(minutes=1)},
            **options,
        )

    def client(self) -> Any:
        """A botocore client with the same identity, for what obstore cannot do."""
        with _explained(self):
            import boto3
            from botocore import UNSIGNED
            from botocore.config import Config

            session = _session(self)
            if self.role:
                keys = _credentials(self).get_frozen_credentials()
                session = boto3.Session(keys.access_key, keys.secret_key, keys.token, session.region_name)
            config = Config(signature_version=UNSIGNED if self.is_unsigned else None, user_agent_extra="quadflow")
            verify = None if self.verifies else False
            return session.client("s3", endpoint_url=self.endpoint, verify=verify, config=config)

    def delta_options(self) -> dict[str, str]:
        """Delta Lake's `storage_options`. Ask for each use, since temporary keys expire."""
        options = self._place() | self._keys() | {"aws_allow_http": "true"}
        return options if self.verifies else options | {"allow_invalid_certificates": "true"}

    def _place(self) -> dict[str, str]:
        region = self.region
        if self.profile and not region:
            with _explained(self):
                region = _session(self).region_name
        options = {"aws_region": region, "aws_endpoint_url": self.endpoint}
        if self.is_unsigned:
            options["aws_skip_signature"] = "true"
        return {key: value for key, value in options.items() if value}

    def _keys(self) -> dict[str, str]:
        key_id, secret_key, token = self.key_id, self.secret_key, self.session_token
        if self.profile or self.role:
            with _explained(self):
                keys = _credentials(self).get_frozen_credentials()
            key_id, secret_key, token = keys.access_key, keys.secret_key, keys.token
            remember(secret_key, token)
        options = {"aws_access_key_id": key_id, "aws_secret_access_key": secret_key, "aws_session_token": token}
        return {key: value for key, value in options.items() if value}

    def _renewed_keys(self) -> Any:
        keys = self._keys()
        return {
            "access_key_id": keys["aws_access_key_id"],
            "secret_access_key": keys["aws_secret_access_key"],
            "token": keys.get("aws_session_token"),
            "expires_at": datetime.now(UTC) + _KEYS_LAST,
        }


def _refuse_unsupported(conn_id: str, extra: dict[str, Any]) -> None:
    place = f"The connection {conn_id!r}, extra"
    for key in ("assume_role_kwargs", "config_kwargs", "service_config", "session_kwargs"):
        if not isinstance(extra.get(key, {}), dict):
            raise UsageError(f"{place} {key}: it must be a JSON object.")
    if str(extra.get("verify", True)).lower() not in ("true", "false"):
        raise UsageError(
            f"{place} verify: Delta Lake takes no file of certificates. Remove it, and set SSL_CERT_FILE to that file."
        )
    if extra.get("assume_role_method", "assume_role") != "assume_role":
        raise UsageError(
            f"{place} assume_role_method: only assume_role is supported. For a web identity, remove the role from the "
            "connection, and set AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE."
        )
    if "proxies" in extra.get("config_kwargs", {}):
        raise UsageError(f"{place} config_kwargs.proxies: it is not supported. Remove it, and set HTTPS_PROXY.")
    for key in ("profile", "s3_config_file"):
        if key in extra:
            raise UsageError(f"{place} {key}: it is not supported. Use profile_name.")


@contextmanager
def _explained(access: S3Access) -> Iterator[None]:
    from botocore import exceptions  # Slow to import, and most connections do without it.

    place = f"The connection {access.conn_id!r}"
    if access.role or access.profile:
        place += f", extra {'role_arn' if access.role else 'profile_name'}"
    try:
        yield
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise TransientError(f"{place}: {error}") from None
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        raise QuadflowError(f"{place}: {error}") from None


@cache
def _session(access: S3Access) -> Any:
    import boto3

    return boto3.Session(
        access.key_id, access.secret_key, access.session_token, access.region, profile_name=access.profile
    )


@cache
def _credentials(access: S3Access) -> Any:
    """botocore's credentials, which renew themselves."""
    from botocore.credentials import DeferredRefreshableCredentials
    from botocore.exceptions import NoCredentialsError

    session = _session(access)
    if session.get_credentials() is None:
        raise NoCredentialsError
    if not access.role:
        return session.get_credentials()
    sts = session.client("sts", endpoint_url=access.sts_endpoint, verify=None if access.verifies else False)
    arguments = {"RoleSessionName": "quadflow", **json.loads(access.role_arguments), "RoleArn": access.role}

    def assume_role() -> dict[str, str]:
        keys = sts.assume_role(**arguments)["Credentials"]
        return {
            "access_key": keys["AccessKeyId"],
            "secret_key": keys["SecretAccessKey"],
            "token": keys["SessionToken"],
            "expiry_time": keys["Expiration"].isoformat(),
        }

    return DeferredRefreshableCredentials(assume_role, "sts-assume-role")
