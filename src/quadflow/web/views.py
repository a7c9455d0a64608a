"""The pages that Airflow's own interface links to."""

from typing import Any

EXTERNAL_VIEWS: list[dict[str, Any]] = []
