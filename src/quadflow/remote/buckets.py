"""Finding the files that a pattern names in someone else's S3 bucket."""

import re
from dataclasses import dataclass

from quadflow.core.connections import Connection
from quadflow.core.patterns import fits, in_natural_order, is_litter
from quadflow.core.s3 import S3Access
from quadflow.errors import DataError, QuadflowError, TransientError


@dataclass(frozen=True)
class BucketFile:
    address: str
    etag: str
    size: int


def bucket_address(address: str) -> str:
    return "/".join(address.split("/")[:3])


def bucket_files(pattern: str, connection: Connection | None) -> list[BucketFile]:
    """Listed by botocore: obstore fails on any key with `//`, and shows a folder's marker `v1.2/` as a file `v1.2`."""
    from botocore import exceptions  # Slow to import.

    bucket = bucket_address(pattern)
    folder = re.split(r"[*?\[{]", pattern.removeprefix(bucket))[0].rpartition("/")[0].strip("/")
    paginator = S3Access.of(connection).client().get_paginator("list_objects_v2")
    found = {}
    try:
        for page in paginator.paginate(Bucket=bucket.removeprefix("s3://"), Prefix=folder and f"{folder}/"):
            for entry in page.get("Contents", ()):
                address = f"{bucket}/{entry['Key']}"
                if _is_file(entry["Key"], entry["Size"]) and fits(address, pattern) and not is_litter(address):
                    found[address] = BucketFile(address, entry["ETag"], entry["Size"])
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        is_refusal = isinstance(error, exceptions.NoCredentialsError) or (
            isinstance(error, exceptions.ClientError) and error.response["ResponseMetadata"]["HTTPStatusCode"] < 500
        )
        raise (QuadflowError if is_refusal else TransientError)(f"Cannot list {pattern}: {error}") from None
    for address in found:
        if re.search(r"/\.{0,2}/|[\x00-\x1f\x7f]", address.removeprefix(bucket)):
            raise DataError(
                f"{address!r} fits {pattern}, but a key with `//`, `/./`, `/../` or a control character cannot be "
                "read. Rename it, or narrow the pattern."
            )
    return [found[address] for address in in_natural_order(found)]


def _is_file(key: str, size: int) -> bool:
    """Consoles mark a folder by a key that ends in a slash, and Hadoop by an empty one without an extension."""
    return not key.endswith(("/", "_$folder$")) and (size > 0 or "." in key.rpartition("/")[2])
