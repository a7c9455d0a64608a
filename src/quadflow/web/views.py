"""The pages that Airflow's own interface links to."""

from typing import Any

# Relative to Airflow's base address, which may have a path of its own.
_PAGES = "quadflow/pages/"

EXTERNAL_VIEWS: list[dict[str, Any]] = [
    {
        "name": "Graphs",  # The sidebar has room for one word.
        "destination": "nav",
        "nav_top_level": True,
        "url_route": "knowledge-graphs",
        "href": _PAGES,
        "icon": f"{_PAGES}icon.svg",
    },
    {
        "name": "Knowledge graph",
        "destination": "dag",
        "url_route": "knowledge-graph",
        "href": f"{_PAGES}#/dag/{{DAG_ID}}",
    },
]
