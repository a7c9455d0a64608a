"""Finding the files that a pattern names on S3."""

import re

from quadflow.core.connections import Connections
from quadflow.core.patterns import fits, in_natural_order, is_litter
from quadflow.core.storage import Storage, StoredFile
from quadflow.kinds.map.sources import SourceSpec


def bucket_of(source: SourceSpec, connections: Connections) -> Storage:
    address = "/".join((source.file or "").split("/")[:3])
    return Storage.at(address, connections(source.connection) if source.connection else None)


def s3_files(bucket: Storage, pattern: str) -> dict[str, StoredFile]:
    folder = re.split(r"[*?\[{]", pattern.removeprefix(bucket.uri))[0].rpartition("/")[0].strip("/")
    found = {bucket.address(file.name): file for file in bucket.files(folder)}
    # A folder that a console made is an empty object of its own.
    names = (name for name, file in found.items() if file.size or "." in file.name.rpartition("/")[2])
    return {name: found[name] for name in in_natural_order(n for n in names if fits(n, pattern) and not is_litter(n))}
