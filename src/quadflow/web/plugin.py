"""The Airflow plugin. Every task imports it, so it loads the routes only when the web server asks for them."""

from functools import cached_property
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from quadflow.web.views import EXTERNAL_VIEWS

URL_PREFIX = "/quadflow"


class QuadflowPlugin(AirflowPlugin):
    name = "quadflow"
    external_views = EXTERNAL_VIEWS

    @cached_property
    def fastapi_apps(self) -> list[dict[str, Any]]:  # type: ignore[override]
        from quadflow.web.app import create_app

        return [{"app": create_app(), "name": "quadflow", "url_prefix": URL_PREFIX}]
