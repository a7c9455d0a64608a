"""Finding out which kind built a version of storage format 1, which did not record that."""

import json
from typing import Any

import polars as pl


def kind_of(parts: pl.DataFrame, state: dict[str, Any]) -> str:
    """The kind that committed a version, by the keys that only it wrote."""
    details = json.loads(parts["details"][0]) if parts.height else {}
    for key, kind in [("import", "map"), ("cache", "cache"), ("search", "link")]:
        if key in details:
            return kind
    if "commit" in state:
        return "sync"
    if "spec" in state:
        return "federation"
    return "map" if "watermarks" in state and not parts.height else "derive"
