"""What Airflow learns about quadflow through the entry point `apache_airflow_provider`."""

from typing import Any

from quadflow.remote.stores import CONNECTION_TYPE, PRODUCTS


def _field(label: str, description: str, kind: str = "string", **schema: Any) -> dict[str, Any]:
    return {"label": label, "description": description, "schema": {"type": [kind, "null"], **schema}}


def get_provider_info() -> dict[str, Any]:
    store = {
        "connection-type": CONNECTION_TYPE,
        "hook-class-name": "quadflow.airflow.hooks.TripleStoreHook",
        "hook-name": "Triple store",
        "ui-field-behaviour": {
            "hidden-fields": [],
            "relabeling": {"host": "Server address", "schema": "Database", "password": "Password or token"},
            "placeholders": {"host": "https://store.example.org:7200", "schema": "Dataset, repository or database"},
        },
        "conn-fields": {
            "product": _field("Product", "Tells where the store's endpoints are.", enum=list(PRODUCTS)),
            "auth": _field(
                "Authentication",
                "By default basic with a login (digest for Virtuoso), and bearer with only a token.",
                enum=["basic", "digest", "bearer"],
            ),
            "max_request_bytes": _field("Largest request", "In bytes, if the store limits uploads.", "integer"),
        },
    }
    return {
        "package-name": "quadflow",
        "name": "quadflow",
        "description": "Keeps RDF knowledge graphs up to date.",
        "connection-types": [store],
    }
